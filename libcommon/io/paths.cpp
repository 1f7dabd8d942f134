#include "io/paths.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <thread>

#include "base/limits.h"
#include "base/timeouts.h"
#include "base/units.h"

namespace dragon {
namespace {

constexpr int kTraversalFlags = O_PATH | O_DIRECTORY;

Descriptor open_at(int directory, const std::string& path, int flags) {
  std::optional<Clock::time_point> deadline;
  while (true) {
    Descriptor opened(::openat(directory, path.c_str(), flags | O_CLOEXEC | O_NOCTTY));
    if (opened) return opened;
    const int error = errno;
    if (error == ELOOP && (flags & O_NOFOLLOW) != 0)
      throw InputError{InputError::Kind::symbolic_link};
    if (error != EINTR && error != EWOULDBLOCK) throw InputError::from_errno(error);
    // Another process has a lease on the file, and open() has signalled it to release the lease.
    if (!deadline) deadline = Clock::now() + timeouts().lease;
    if (Clock::now() > *deadline) throw InputError::from_errno(error);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

std::string_view without_leading_slashes(std::string_view path) {
  return path.substr(std::min(path.find_first_not_of('/'), path.size()));
}

Descriptor open_without_links(Descriptor directory, std::string_view path, int flags) {
  const open_how how{static_cast<u64>(flags | O_CLOEXEC), 0, RESOLVE_NO_SYMLINKS};
  Descriptor opened(static_cast<int>(
      ::syscall(SYS_openat2, directory.get(), std::string(path).c_str(), &how, sizeof how)));
  if (opened) return opened;
  // Open one component at a time. This handles long paths and kernels without openat2() (before
  // 5.6), and otherwise finds the exact error.
  while (!path.empty()) {
    const std::string name(path.substr(0, path.find('/')));
    path = without_leading_slashes(path.substr(name.size()));
    directory =
        open_at(directory.get(), name, O_NOFOLLOW | (path.empty() ? flags : kTraversalFlags));
  }
  return directory;
}

// What realpath(3) does, one component at a time, so that PATH_MAX is no limit. `rest` is absolute.
std::optional<std::string> resolve_long_path(std::string rest) {
  std::filesystem::path real;
  Descriptor directory;
  for (int links = 0; !rest.empty();) {
    const std::string name = rest.starts_with('/') ? "/" : rest.substr(0, rest.find('/'));
    rest = without_leading_slashes(std::string_view(rest).substr(name.size()));
    std::array<char, PATH_MAX> target;
    if (const ssize_t bytes =
            ::readlinkat(directory.get(), name.c_str(), target.data(), target.size());
        bytes > 0) {
      if (++links > limits::kLinksFollowedMax) return {};
      rest.insert(0, std::string(target.data(), bytes) + "/");
      continue;
    }
    directory = Descriptor(::openat(directory.get(), name.c_str(), O_PATH | O_CLOEXEC));
    if (!directory) return {};
    if (name == "..") {
      real = real.parent_path();
    } else if (name != ".") {
      real /= name;
    }
  }
  return real;
}

}  // namespace

Root::Root(const std::string& directory, Absolute absolute)
    : name_(directory), absolute_(absolute) {
  try {
    directory_ = Root().open(directory, kTraversalFlags);
  } catch (const InputError& error) {
    error_ = {InputError::Kind::no_root, error.error_number, {}, directory};
  }
}

Descriptor Root::open(std::string_view path, int flags) const {
  if (absolute_ == Absolute::beneath && path.starts_with('/')) {
    path = without_leading_slashes(path);
    if (path.empty()) path = ".";
  }
  if (error_ && !path.starts_with('/')) throw InputError(*error_);

  Descriptor intermediate;
  int from = directory_ ? directory_.get() : AT_FDCWD;
  while (path.size() >= PATH_MAX) {
    const size_t slash = path.rfind('/', PATH_MAX - 2);
    if (slash == std::string_view::npos) throw InputError::from_errno(ENAMETOOLONG);
    intermediate = open_at(from, std::string(path.substr(0, slash + 1)), kTraversalFlags);
    from = intermediate.get();
    path = without_leading_slashes(path.substr(slash));
    if (path.empty()) path = ".";
  }
  return open_at(from, std::string(path), flags);
}

bool Root::is_process_local(const std::string& path) const {
  const open_how how{O_PATH | O_CLOEXEC, 0, RESOLVE_NO_MAGICLINKS};
  const int from = directory_ ? directory_.get() : AT_FDCWD;
  if (Descriptor(static_cast<int>(::syscall(SYS_openat2, from, path.c_str(), &how, sizeof how))))
    return false;
  // Before Linux 5.6 there is no openat2(), so check the path's prefix too.
  return errno == ELOOP || path.starts_with("/dev/fd/") || path.starts_with("/dev/std") ||
         path.starts_with("/proc/");
}

std::optional<struct stat> Root::plain_file_status(const std::string& path) const {
  struct stat status {};
  const bool is_plain = !error_ && absolute_ == Absolute::as_they_are &&
                        ::fstatat(directory_ ? directory_.get() : AT_FDCWD, path.c_str(), &status,
                                  AT_SYMLINK_NOFOLLOW) == 0 &&
                        S_ISREG(status.st_mode);
  return is_plain ? std::optional(status) : std::nullopt;
}

std::optional<struct stat> Root::status(const std::string& path) const {
  if (error_ || absolute_ == Absolute::beneath) return {};
  return status_at(directory_ ? directory_.get() : AT_FDCWD, path);
}

std::optional<std::string> Root::real_path(const std::string& path) const {
  const bool ignores_root = path.starts_with('/') && absolute_ == Absolute::as_they_are;
  const std::string whole = ignores_root ? path : name_ + "/" + path;
  std::error_code error;
  std::string real = std::filesystem::canonical(whole, error);
  if (error == std::errc::filename_too_long)
    return resolve_long_path(whole.starts_with('/') ? whole : current_directory() + "/" + whole);
  return error ? std::nullopt : std::optional(std::move(real));
}

Descriptor Root::open_directory(std::string_view path, size_t operand_bytes, int flags) const {
  const std::string_view operand = path.substr(0, operand_bytes);
  const std::string_view beneath = without_leading_slashes(path.substr(operand.size()));
  if (beneath.empty()) return open(operand, flags | O_DIRECTORY);
  return open_without_links(open(operand, kTraversalFlags), beneath, flags | O_DIRECTORY);
}

Descriptor Opener::open(const File& file) { return open(file, O_RDONLY | O_NONBLOCK); }

Descriptor Opener::open_path(const File& file) { return open(file, O_PATH); }

Descriptor Opener::open(const File& file, int flags) {
  const size_t name_start = file.path.rfind('/') + 1;
  if (name_start == 0 || file.operand_bytes > name_start) return root_.open(file.path, flags);

  const std::string_view directory = std::string_view(file.path).substr(0, name_start);
  if (!directory_ || directory != directory_path_ ||
      file.operand_bytes != directory_operand_bytes_) {
    directory_ = {};
    directory_ = root_.open_directory(directory, file.operand_bytes, O_PATH);
    directory_path_ = directory;
    directory_operand_bytes_ = file.operand_bytes;
  }
  return open_at(directory_.get(), file.path.substr(name_start), flags | O_NOFOLLOW);
}

File Opener::examine_again(const File& file) {
  forget_directory();  // It may have been replaced too.
  const Descriptor found = open_path(file);
  const struct stat status = status_of(found);
  File fresh = file;
  fresh.identity = identity_of(status);
  if (!file.handle.empty()) fresh.handle = handle_at(found.get(), "");
  fresh.links = static_cast<u32>(status.st_nlink);
  fresh.may_have_holes = may_have_holes(status);
  if (file.kind == FileKind::block_device) {
    if (!S_ISBLK(status.st_mode)) throw InputError{InputError::Kind::not_block_device};
    fresh.identity.size = device_size(open(file));
  } else if (!S_ISREG(status.st_mode)) {
    throw InputError{InputError::Kind::not_regular};
  }
  return fresh;
}

bool is_same_file(const File& listed, const Root& root, int directory, const std::string& name) {
  try {
    const Descriptor found = Opener(root).open_path(listed);
    const std::optional<std::string> key = identity_key_at(found.get());
    return key && key == identity_key_at(directory, name);
  } catch (const InputError&) {
    return false;
  }
}

std::string tidy_directory(const std::string& directory) {
  std::string tidy = (std::filesystem::path(current_directory()) / directory).lexically_normal();
  while (tidy.ends_with('/')) tidy.pop_back();
  return tidy;
}

std::string current_directory() {
  std::error_code ignored;  // A deleted directory has no path, and holds no files.
  return std::filesystem::current_path(ignored).string();
}

}  // namespace dragon
