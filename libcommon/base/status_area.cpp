#include "base/status_area.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/descriptor.h"
#include "base/machine.h"
#include "base/signal_cleanup.h"
#include "base/text.h"

namespace dragon {
namespace {

constexpr const char* kErase = "\r\x1b[J";

bool is_in_background(int fd) {
  const pid_t foreground = ::tcgetpgrp(fd);
  return foreground > 0 && foreground != ::getpgrp();
}

// Each line overwrites the old one, since erasing them all first would flicker. Wrapping is off
// meanwhile, so that a line takes one row whatever it holds.
std::string render_lines(const Lines& lines, size_t count) {
  std::string text = "\r\x1b[?7l";
  for (size_t i = 0; i < count; ++i) text += lines[i] + (i + 1 < count ? "\x1b[K\n" : "\x1b[J");
  if (count > 1) text += "\x1b[" + std::to_string(count - 1) + "A";
  return text + "\r\x1b[?7h";
}

}  // namespace

Screen Screen::of(int fd) {
  if (::isatty(fd) != 1 || environment_variable("TERM") == "dumb") return {};
  winsize size{};
  ::ioctl(fd, TIOCGWINSZ, &size);
  return {size.ws_col != 0 ? size.ws_col : 80U, size.ws_row != 0 ? size.ws_row : 24U,
          !environment_variable("NO_COLOR")};
}

void StatusArea::show(Lines lines) {
  lines_ = std::move(lines);
  if (is_drawn_ || !lines_.empty()) write_above("");
}

void StatusArea::write_above(const std::string& text) {
  const bool is_background = (is_drawn_ || !lines_.empty()) && is_in_background(fd_);
  const size_t count =
      is_background || lines_.empty() ? 0 : std::min(lines_.size(), Screen::of(fd_).rows);
  const bool erases =
      std::exchange(is_drawn_, count != 0) && !is_background && (count == 0 || !text.empty());
  if (is_drawn_) write_on_signal(fd_, kErase);
  // There is nowhere to report that this failed.
  static_cast<void>(write_all(fd_, as_bytes((erases ? kErase : "") + text +
                                            (is_drawn_ ? render_lines(lines_, count) : ""))));
  if (!is_drawn_ && (erases || is_background)) write_on_signal(fd_, nullptr);
}

}  // namespace dragon
