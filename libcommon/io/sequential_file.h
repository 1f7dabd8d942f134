// A file that is read from start to end, regardless of its listed size, to be sent as inline data.
// Failures throw InputError. Belongs to one thread.
#pragma once

#include "io/paths.h"

namespace dragon {

class SequentialFile {
 public:
  SequentialFile(const File& file, Opener& opener);

  // Fills `buffer` with the next bytes, or returns fewer at the end of the file. A regular file
  // must not change meanwhile. Throws Cancellation::Cancelled too.
  size_t read(std::span<u8> buffer, const Cancellation& cancellation);

 private:
  std::string path_;
  Descriptor descriptor_;
  bool is_regular_;
  std::optional<FileIdentity> identity_;
};

}  // namespace dragon
