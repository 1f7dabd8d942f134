#include "formats/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "formats/table.h"

namespace dragon {
namespace {

constexpr double kWidth = 960;
constexpr double kMargin = 24;
constexpr double kRow = 20;
constexpr std::string_view kToTheLeft = R"( text-anchor="end")";
constexpr std::string_view kGrid = "#ddd";
// The Okabe-Ito palette, which is safe for colour-blind readers.
constexpr std::array<std::string_view, 6> kColours{"#0072b2", "#e69f00", "#009e73",
                                                   "#cc79a7", "#56b4e9", "#d55e00"};

std::string xml_text(const std::string& text) {
  std::string escaped;
  for (const char c : escape_controls(text))
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  // U+FFFE and U+FFFF are valid UTF-8 but illegal in XML, so they become U+FFFD.
  for (const std::string_view banned : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    for (size_t at = 0; (at = escaped.find(banned, at)) != std::string::npos;)
      escaped[at + 2] = '\xbd';
  }
  return escaped;
}

// The range of a logarithmic axis: the powers of ten that enclose the values.
struct Decades {
  void hold(double value) {
    low = std::min(low, static_cast<int>(std::floor(std::log10(value))));
    high = std::max({high, static_cast<int>(std::ceil(std::log10(value) - 0.05)), low + 1});
  }
  double place(double value) const { return (std::log10(value) - low) / (high - low); }

  int low = 99;
  int high = -99;
};

}  // namespace

Chart::Chart(const std::string& title) : height_(kMargin + 12) {
  write(kMargin, height_, title, R"( font-size="18" font-weight="bold")");
}

void Chart::add_bars(const std::string& heading, const std::vector<Bar>& bars) {
  constexpr double kStart = 420;
  constexpr double kLength = kWidth - kStart - 130;
  constexpr size_t kLabelCharactersMax = 42;
  add_heading(heading);
  double largest = 1e-30;
  for (const Bar& bar : bars)
    largest = std::max({largest, bar.value, bar.range ? bar.range->second : 0});
  const auto x = [&](double value) { return kStart + kLength * value / largest; };

  size_t colour = 0;
  for (size_t i = 0; i < bars.size(); ++i) {
    const Bar& bar = bars[i];
    const bool starts_group = i == 0 || bar.group != bars[i - 1].group;
    colour += starts_group && i != 0 ? 1 : 0;
    height_ += kRow + (starts_group ? 6 : 0);
    if (starts_group) write(kMargin, height_, bar.group, R"( font-weight="bold")");
    write(kStart - 8, height_, shorten(bar.label, kLabelCharactersMax), kToTheLeft);
    body_ += fmt::format(R"(<rect x="{}" y="{}" width="{:.1f}" height="14" fill="{}"/>)"
                         "\n",
                         kStart, height_ - 12, x(bar.value) - kStart,
                         kColours[colour % kColours.size()]);
    if (bar.range)
      rule(x(bar.range->first), height_ - 5, x(bar.range->second), height_ - 5, "#222");
    write(x(bar.range ? bar.range->second : bar.value) + 6, height_, bar.note,
          bar.value > 0 ? "" : R"( fill="#777")");
  }
  height_ += kRow / 2;
}

void Chart::add_lines(const std::string& heading, const std::vector<Line>& lines, const Labeller& x,
                      const Labeller& y) {
  constexpr double kLeft = 110;
  constexpr double kRight = kWidth - 250;
  add_heading(heading);
  Decades across;
  Decades up;
  for (const Line& line : lines) {
    for (const auto& [first, second] : line.points) {
      across.hold(first);
      up.hold(second);
    }
  }
  const double top = height_ + kRow;
  const double bottom = top + 260;
  const auto at_x = [&](double value) { return kLeft + (kRight - kLeft) * across.place(value); };
  const auto at_y = [&](double value) { return bottom - (bottom - top) * up.place(value); };
  for (int power = across.low; power <= across.high; ++power) {
    const double value = std::pow(10, power);
    rule(at_x(value), top, at_x(value), bottom, kGrid);
    write(at_x(value), bottom + kRow, x(value), R"( text-anchor="middle")");
  }
  for (int power = up.low; power <= up.high; ++power) {
    const double value = std::pow(10, power);
    rule(kLeft, at_y(value), kRight, at_y(value), kGrid);
    write(kLeft - 8, at_y(value) + 4, y(value), kToTheLeft);
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view colour = kColours[i % kColours.size()];
    std::string points;
    for (const auto& [first, second] : lines[i].points) {
      points += fmt::format("{:.1f},{:.1f} ", at_x(first), at_y(second));
      body_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>)", at_x(first),
                           at_y(second), colour);
    }
    body_ += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="2"/>)"
                         "\n",
                         points, colour);
    write(kRight + 24, top + kRow * static_cast<double>(i + 1), shorten(lines[i].label, 30),
          fmt::format(R"( fill="{}")", colour));
  }
  height_ = bottom + 1.5 * kRow;
}

void Chart::add_text(const std::string& paragraph) {
  constexpr size_t kColumns = 125;
  const std::string lines = wrap(paragraph, kColumns);
  for (size_t start = 0; start < lines.size(); start = lines.find('\n', start) + 1)
    write(kMargin, height_ += kRow, lines.substr(start, lines.find('\n', start) - start));
}

std::string Chart::svg() const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="sans-serif" font-size="13">)"
      "\n"
      R"(<rect width="100%" height="100%" fill="white"/>)"
      "\n{2}</svg>\n",
      kWidth, height_ + kMargin, body_);
}

void Chart::add_heading(const std::string& heading) {
  write(kMargin, height_ += 1.5 * kRow, heading, R"( font-size="14" fill="#555")");
}

void Chart::write(double x, double y, const std::string& text, std::string_view attributes) {
  body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}"{}>{}</text>)"
                       "\n",
                       x, y, attributes, xml_text(text));
}

void Chart::rule(double x1, double y1, double x2, double y2, std::string_view colour) {
  body_ += fmt::format(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" stroke="{}"/>)"
                       "\n",
                       x1, y1, x2, y2, colour);
}

}  // namespace dragon
