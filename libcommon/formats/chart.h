// A page of charts, one below the other, as SVG. All labels and text are escaped.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace dragon {

class Chart {
 public:
  struct Bar {
    std::string group;  // Neighbours in one group share a colour.
    std::string label;
    double value;
    std::string note;  // Printed at the end of the bar.
    std::optional<std::pair<double, double>> range{};
  };

  struct Line {
    std::string label;
    std::vector<std::pair<double, double>> points{};
  };
  using Labeller = std::function<std::string(double)>;

  explicit Chart(const std::string& title);

  void add_bars(const std::string& heading, const std::vector<Bar>& bars);
  // Both axes are logarithmic, so every value must be above 0.
  void add_lines(const std::string& heading, const std::vector<Line>& lines, const Labeller& x,
                 const Labeller& y);
  void add_text(const std::string& paragraph);

  std::string svg() const;

 private:
  void add_heading(const std::string& heading);
  void write(double x, double y, const std::string& text, std::string_view attributes = "");
  void rule(double x1, double y1, double x2, double y2, std::string_view colour);

  std::string body_;
  double height_ = 0;
};

}  // namespace dragon
