// The paths in a --files-from list, read as they are needed. Failures throw Error. Belongs to the
// thread that walks.
#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "io/line_reader.h"

namespace dragon {

class FileList {
 public:
  // `-` is standard input.
  FileList(const std::string& name, bool null_separated, const Cancellation& cancellation)
      : lines_(name, {limits::kPathBytesMax, null_separated, "-0"}, cancellation) {}

  std::optional<std::string> next() {
    while (std::optional<std::string> line = lines_.next()) {
      if (line->find('\0') != std::string::npos)
        throw UsageError(lines_.place(),
                         "the line holds a NUL byte" + lines_.null_option_hint(*line));
      // In a list, `-` is a file name, not standard input.
      if (!line->empty()) return *line == "-" ? "./-" : line;
    }
    return {};
  }

  bool is_regular_file() const { return lines_.is_regular_file(); }
  // `NAME:LINE`, of the last path read.
  std::string place() const { return lines_.place(); }

 private:
  LineReader lines_;
};

}  // namespace dragon
