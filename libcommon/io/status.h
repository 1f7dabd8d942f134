// File metadata. Network file systems answer stat(2) from a cache that may be a minute old, so
// sizes and times come from statx(2) with AT_STATX_FORCE_SYNC. Any thread may call these.
//
// `directory` and `name` are as for fstatat(2). Symbolic links are followed, and an empty name
// means the descriptor itself.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/descriptor.h"
#include "model/file.h"
#include "model/input_error.h"

namespace dragon {

// Nothing, with errno set, on failure.
std::optional<struct stat> status_at(int directory, const std::string& name);
// Throws InputError.
struct stat status_of(const Descriptor& descriptor);
FileIdentity identity_of(const struct stat& status);

// See File::handle.
std::string handle_at(int directory, const std::string& name);
// The identity_key() of the file as it is now. Nothing if it cannot be found.
std::optional<std::string> identity_key_at(int directory, const std::string& name = "");
// When the file was created, if its file system records that.
std::optional<Timestamp> birth_time_at(int directory, const std::string& name);

// Whether a regular file looks like those in /proc and /sys, whose st_size is meaningless.
bool may_be_pseudo_file(const struct stat& status);
inline bool may_have_holes(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_blocks < status.st_size / S_BLKSIZE;
}
// The size of a block device, which stat does not give. Throws InputError.
u64 device_size(const Descriptor& descriptor);

}  // namespace dragon
