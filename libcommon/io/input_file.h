// A file or a pipe that a tool takes its instructions from, such as a manifest. Several readers can
// go through it, each at its own offset. Failures throw SystemError. Any thread may use it.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "io/spool.h"

namespace dragon {

class InputFile {
 public:
  // To read a pipe twice, all that comes through it is copied to a Spool.
  enum class Passes : bool { one, several };

  // `-` is standard input.
  InputFile(const std::string& path, Passes passes);

  // For messages.
  const std::string& name() const { return name_; }
  const Descriptor& descriptor() const { return file_; }
  bool is_regular_file() const { return start_.has_value(); }

  // Returns 0 at the end. At offset 0 it fills the buffer if the input is long enough, so that the
  // encoding can be detected. Throws Cancellation::Cancelled too.
  size_t read(u64 offset, std::span<u8> buffer, const Cancellation& cancellation);

 private:
  std::string name_;
  Descriptor file_;
  std::optional<u64> start_;  // The initial file offset, for a regular file.
  std::optional<Spool> copy_;
  std::mutex mutex_;
  u64 bytes_taken_ = 0;  // From the descriptor.
  bool has_ended_ = false;
};

}  // namespace dragon
