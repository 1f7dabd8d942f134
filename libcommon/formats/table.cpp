#include "formats/table.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/machine.h"
#include "base/text.h"

namespace dragon {
namespace {

bool is_first_byte(char byte) { return (byte & 0xc0) != 0x80; }

// Counts code points, so double-width characters count as one column.
size_t width_of(const std::string& text) {
  return static_cast<size_t>(std::ranges::count_if(text, is_first_byte));
}

bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    if (const std::optional<std::string> locale = environment_variable(name))
      return to_lower(*locale).find("utf") != std::string::npos;
  }
  return false;
}

}  // namespace

std::string text_bar(double share, size_t columns) {
  constexpr std::array<std::string_view, 8> kEighths{"",       "\u258f", "\u258e", "\u258d",
                                                     "\u258c", "\u258b", "\u258a", "\u2589"};
  const auto eighths = static_cast<size_t>(
      std::ceil(std::clamp(share, 0.0, 1.0) * static_cast<double>(8 * columns)));
  if (!locale_is_utf8()) return std::string(divide_up<size_t>(eighths, 8), '#');
  std::string bar;
  for (size_t i = 0; i < eighths / 8; ++i) bar += "\u2588";
  return bar.append(kEighths[eighths % 8]);
}

std::string wrap(const std::string& paragraph, size_t columns) {
  std::string text = escape_controls(paragraph);
  for (size_t start = 0; text.size() - start > columns;) {
    size_t space = text.rfind(' ', start + columns);
    if (space == std::string::npos || space < start) space = text.find(' ', start);
    if (space == std::string::npos) break;
    text[space] = '\n';
    start = space + 1;
  }
  return text + '\n';
}

std::string shorten(const std::string& text, size_t columns) {
  std::string escaped = escape_controls(text);
  if (width_of(escaped) <= columns) return escaped;
  size_t start = escaped.size();
  for (size_t width = 3; width < columns;) width += is_first_byte(escaped[--start]) ? 1 : 0;
  return "..." + escaped.substr(start);
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(alignments_.size());
  for (std::string& cell : cells) cell = escape_controls(cell);
  rows_.push_back(std::move(cells));
}

std::vector<std::string> Table::lines() const {
  std::vector<size_t> widths = widths_min_;
  widths.resize(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::vector<std::string> lines;
  for (const auto& row : rows_) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += (alignments_[i] == 'r' ? padding + row[i] : row[i] + padding) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

std::string Table::text() const {
  std::string text;
  for (const std::string& line : lines()) text += line + '\n';
  return text;
}

}  // namespace dragon
