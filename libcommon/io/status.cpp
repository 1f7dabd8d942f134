#include "io/status.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/limits.h"

namespace dragon {

namespace {

// Files in /proc and /sys report a size of 0 or of one page.
constexpr u64 kPseudoFileBytesMax = 64 * kKiB;

// This runs for every file that is read, so it makes no copies. Sets errno if it returns false.
bool get_status(int directory, const char* name, struct stat& status) {
  constexpr int kFlags = AT_EMPTY_PATH | AT_NO_AUTOMOUNT;
  struct statx fresh;
  if (::statx(directory, name, kFlags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &fresh) != 0) {
    // Linux before 4.11 has no statx, and older container runtimes forbid it.
    const bool lacks_statx = errno == ENOSYS || errno == EINVAL || errno == EPERM;
    return lacks_statx && ::fstatat(directory, name, &status, kFlags) == 0;
  }
  status.st_dev = makedev(fresh.stx_dev_major, fresh.stx_dev_minor);
  status.st_rdev = makedev(fresh.stx_rdev_major, fresh.stx_rdev_minor);
  status.st_ino = fresh.stx_ino;
  status.st_mode = fresh.stx_mode;
  status.st_nlink = fresh.stx_nlink;
  status.st_uid = fresh.stx_uid;
  status.st_gid = fresh.stx_gid;
  status.st_blksize = static_cast<blksize_t>(fresh.stx_blksize);
  status.st_size = static_cast<off_t>(fresh.stx_size);
  status.st_blocks = static_cast<blkcnt_t>(fresh.stx_blocks);
  status.st_atim = {fresh.stx_atime.tv_sec, fresh.stx_atime.tv_nsec};
  status.st_mtim = {fresh.stx_mtime.tv_sec, fresh.stx_mtime.tv_nsec};
  status.st_ctim = {fresh.stx_ctime.tv_sec, fresh.stx_ctime.tv_nsec};
  return true;
}

}  // namespace

std::optional<struct stat> status_at(int directory, const std::string& name) {
  struct stat status {};
  return get_status(directory, name.c_str(), status) ? std::optional(status) : std::nullopt;
}

struct stat status_of(const Descriptor& descriptor) {
  struct stat status {};
  if (!get_status(descriptor.get(), "", status)) throw InputError::from_errno(errno);
  return status;
}

FileIdentity identity_of(const struct stat& status) {
  const auto time = [](const timespec& at) {
    return Timestamp{at.tv_sec, static_cast<u32>(at.tv_nsec)};
  };
  return {S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev, status.st_ino,
          static_cast<u64>(status.st_size), time(status.st_mtim), time(status.st_ctim)};
}

std::string handle_at(int directory, const std::string& name) {
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> room{};
  auto* const handle = reinterpret_cast<file_handle*>(room.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount = 0;
  if (::name_to_handle_at(directory, name.c_str(), handle, &mount,
                          AT_EMPTY_PATH | AT_SYMLINK_FOLLOW) != 0)
    return {};
  // The handle's type, and its bytes, which follow that.
  return {room.data() + offsetof(file_handle, handle_type),
          sizeof handle->handle_type + handle->handle_bytes};
}

std::optional<std::string> identity_key_at(int directory, const std::string& name) {
  const std::optional<struct stat> status = status_at(directory, name);
  if (!status) return {};
  return identity_key(identity_of(*status), handle_at(directory, name));
}

std::optional<Timestamp> birth_time_at(int directory, const std::string& name) {
  struct statx status {};
  if (::statx(directory, name.c_str(), AT_EMPTY_PATH, STATX_BTIME, &status) != 0 ||
      (status.stx_mask & STATX_BTIME) == 0)
    return {};
  return Timestamp{status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
}

bool may_be_pseudo_file(const struct stat& status) {
  return status.st_blocks == 0 && static_cast<u64>(status.st_size) <= kPseudoFileBytesMax;
}

u64 device_size(const Descriptor& descriptor) {
  const off_t end = ::lseek(descriptor.get(), 0, SEEK_END);
  if (end < 0) throw InputError::from_errno(errno);
  return static_cast<u64>(end);
}

}  // namespace dragon
