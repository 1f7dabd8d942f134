// Lines at the bottom of a terminal that are redrawn in place. The cursor is left at their start,
// so even after a window resize, erasing from the cursor down removes exactly these lines. A signal
// that ends or stops the process erases them too. One thread at a time.
#pragma once

#include <string>
#include <vector>

namespace dragon {

using Lines = std::vector<std::string>;

struct Screen {
  // The result's exists() is false unless `fd` is a terminal and TERM is not "dumb".
  static Screen of(int fd);
  bool exists() const { return columns != 0; }

  size_t columns = 0;
  size_t rows = 0;
  bool has_colour = false;
};

class StatusArea {
 public:
  explicit StatusArea(int fd) : fd_(fd) {}

  // An empty list erases the area. The terminal truncates lines that are too long.
  void show(Lines lines);
  // Writes permanent text above the lines. `text` must end in a newline.
  void write_above(const std::string& text);

 private:
  int fd_;
  Lines lines_;
  bool is_drawn_ = false;
};

}  // namespace dragon
