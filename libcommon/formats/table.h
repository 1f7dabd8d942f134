// Columns, bars and paragraphs of text for a terminal.
#pragma once

#include <string>
#include <vector>

namespace dragon {

// A bar that fills `share` (0 to 1) of `columns`, in block characters if the locale is UTF-8.
std::string text_bar(double share, size_t columns);

// Broken at spaces into lines, each with its newline. Control characters are escaped.
std::string wrap(const std::string& paragraph, size_t columns);

// At most `columns` wide: the end of the text, with control characters escaped.
std::string shorten(const std::string& text, size_t columns);

class Table {
 public:
  // `alignments` has an `l` or an `r` for each column.
  Table(std::vector<std::string> headings, std::string alignments)
      : alignments_(std::move(alignments)) {
    add(std::move(headings));
  }

  // Control characters are escaped.
  void add(std::vector<std::string> cells);
  // Sets minimum widths, so that columns do not shift when a live table's cells change.
  void widen_to(std::vector<size_t> widths) { widths_min_ = std::move(widths); }

  std::vector<std::string> lines() const;
  std::string text() const;
  // After a blank line and a title. Empty if there are no rows.
  std::string section(const std::string& title) const {
    return rows_.size() < 2 ? "" : "\n" + title + ":\n" + text();
  }

 private:
  std::string alignments_;
  std::vector<size_t> widths_min_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace dragon
