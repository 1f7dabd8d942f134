#include "io/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/machine.h"

namespace dragon {
namespace {

std::string directory() { return environment_variable("TMPDIR").value_or("/tmp"); }

SystemError failure(int error) {
  return {"a temporary file in " + directory(), error, "set TMPDIR to a directory with room"};
}

}  // namespace

void SpillFile::append(std::span<const u8> bytes) {
  if (!file_) {
    std::string name = directory() + "/dragon-XXXXXX";
    file_ = Descriptor(::mkostemp(name.data(), O_CLOEXEC));
    if (!file_) throw failure(errno);
    ::unlink(name.c_str());
  }
  if (::lseek(file_.get(), static_cast<off_t>(size_), SEEK_SET) < 0) throw failure(errno);
  if (const int error = write_all(file_.get(), bytes); error != 0) throw failure(error);
  size_ += bytes.size();
}

void SpillFile::read(u64 offset, std::span<u8> bytes) const {
  if (const int error = read_at(file_.get(), offset, bytes); error != 0) throw failure(error);
}

void SpillFile::truncate(u64 size) {
  if (size == size_) return;
  if (::ftruncate(file_.get(), static_cast<off_t>(size)) != 0) throw failure(errno);
  size_ = size;
}

}  // namespace dragon
