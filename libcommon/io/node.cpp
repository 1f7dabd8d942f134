#include "io/node.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <climits>

namespace dragon {
namespace {

// Calls listxattr(2) or getxattr(2) with a buffer that is large enough. Sets errno on failure.
template <class Call>
std::optional<std::string> bytes_from(Call call) {
  // The kernel allocates as much as it is offered, so the usual case gets a small buffer.
  std::array<char, 1024> small;
  if (const ssize_t size = call(small.data(), small.size()); size >= 0)
    return std::string(small.data(), size);
  if (errno != ERANGE) return {};
  std::string large(XATTR_SIZE_MAX, '\0');
  const ssize_t size = call(large.data(), large.size());
  return size >= 0 ? std::optional(large.substr(0, size)) : std::nullopt;
}

// These calls have no variant that takes a directory, so the path goes through /proc.
void read_xattrs(int directory, const std::string& name, Metadata& metadata) {
  const std::string path =
      "/proc/self/fd/" + std::to_string(directory) + (name.empty() ? "" : "/" + name);
  const auto list = name.empty() ? ::listxattr : ::llistxattr;
  const auto get = name.empty() ? ::getxattr : ::lgetxattr;
  const std::optional<std::string> names =
      bytes_from([&](char* buffer, size_t size) { return list(path.c_str(), buffer, size); });
  if (!names) {
    metadata.xattr_error = errno == ENOTSUP ? 0 : errno;
    return;
  }
  for (size_t at = 0; at < names->size(); at += std::string_view(&(*names)[at]).size() + 1) {
    const char* const key = &(*names)[at];
    std::optional<std::string> value =
        bytes_from([&](char* buffer, size_t size) { return get(path.c_str(), key, buffer, size); });
    if (value) {
      metadata.xattrs.push_back({key, std::move(*value)});
    } else if (errno != ENODATA) {
      metadata.xattr_error = errno;
    }
  }
}

}  // namespace

Metadata metadata_at(int directory, const std::string& name, const struct stat& status,
                     bool wants_xattrs) {
  Metadata metadata{status.st_mode, status.st_uid, status.st_gid};
  if (S_ISBLK(status.st_mode) || S_ISCHR(status.st_mode)) metadata.device_number = status.st_rdev;
  if (S_ISLNK(status.st_mode)) {
    std::array<char, PATH_MAX> target;
    const ssize_t size = ::readlinkat(directory, name.c_str(), target.data(), target.size());
    if (size < 0) throw InputError::from_errno(errno);
    metadata.link_target.assign(target.data(), size);
  }
  if (wants_xattrs) read_xattrs(directory, name, metadata);
  return metadata;
}

}  // namespace dragon
