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

#include "base/io_watchdog.h"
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
    WatchedCall::note_progress();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

std::string_view without_leading_slashes(std::string_view path) {
  return path.substr(std::min(path.find_first_not_of('/'), path.size()));
}

// Opens a relative path of any length, following links.
Descriptor open_following_links(int from, std::string_view path, int flags) {
  Descriptor intermediate;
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

Descriptor open_without_links(int from, std::string_view path, int flags) {
  Descriptor opened;
  // Without openat2(), before Linux 5.6, it opens one component at a time. That also finds the
  // exact error.
  for (bool is_stepwise = false; !path.empty();) {
    const size_t length = is_stepwise              ? path.find('/')
                          : path.size() < PATH_MAX ? path.size()
                                                   : path.rfind('/', PATH_MAX - 2);
    const std::string part(path.substr(0, length));
    const std::string_view rest = without_leading_slashes(path.substr(part.size()));
    const int part_flags = rest.empty() ? flags : kTraversalFlags;
    const open_how how{static_cast<u64>(part_flags | O_CLOEXEC), 0, RESOLVE_NO_SYMLINKS};
    Descriptor next = is_stepwise ? open_at(from, part, part_flags | O_NOFOLLOW)
                                  : Descriptor(static_cast<int>(::syscall(
                                        SYS_openat2, from, part.c_str(), &how, sizeof how)));
    is_stepwise |= !next;
    if (!next) continue;
    opened = std::move(next);
    from = opened.get();
    path = rest;
  }
  return opened;
}

// Opens the directory at `path`, given that its first `known_bytes` lead to `from`.
Descriptor descend(const Descriptor& from, std::string_view path, size_t known_bytes,
                   size_t operand_bytes, int flags) {
  const size_t split = std::clamp(operand_bytes, known_bytes, path.size());
  const std::string_view followed =
      without_leading_slashes(path.substr(known_bytes, split - known_bytes));
  const std::string_view beneath = without_leading_slashes(path.substr(split));
  if (beneath.empty())
    return open_following_links(from.get(), followed.empty() ? "." : followed, flags | O_DIRECTORY);
  const Descriptor operand =
      followed.empty() ? Descriptor() : open_following_links(from.get(), followed, kTraversalFlags);
  return open_without_links((operand ? operand : from).get(), beneath, flags | O_DIRECTORY);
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
  const WatchedCall call(directory);
  try {
    directory_ = std::make_shared<const Descriptor>(Root().open(directory, kTraversalFlags));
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
  return open_following_links(descriptor(), path, flags);
}

int Root::descriptor() const { return directory_ ? directory_->get() : AT_FDCWD; }

bool Root::is_process_local(const std::string& path) const {
  const open_how how{O_PATH | O_CLOEXEC, 0, RESOLVE_NO_MAGICLINKS};
  const int from = descriptor();
  if (Descriptor(static_cast<int>(::syscall(SYS_openat2, from, path.c_str(), &how, sizeof how))))
    return false;
  // Before Linux 5.6 there is no openat2(), so check the path's prefix too.
  return errno == ELOOP || path.starts_with("/dev/fd/") || path.starts_with("/dev/std") ||
         path.starts_with("/proc/");
}

bool Root::needs_storage_for_lookup(const std::string& path) const {
  const open_how how{O_PATH | O_CLOEXEC, 0, RESOLVE_CACHED};
  return !Descriptor(static_cast<int>(
             ::syscall(SYS_openat2, descriptor(), joined(".", path).c_str(), &how, sizeof how))) &&
         errno == EAGAIN;
}

std::optional<struct stat> Root::plain_file_status(const std::string& path) const {
  struct stat status {};
  const bool is_plain = !error_ && absolute_ == Absolute::as_they_are &&
                        ::fstatat(descriptor(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                        S_ISREG(status.st_mode);
  return is_plain ? std::optional(status) : std::nullopt;
}

std::optional<struct stat> Root::status(const std::string& path) const {
  if (error_ || absolute_ == Absolute::beneath) return {};
  return status_at(descriptor(), path);
}

std::optional<std::string> Root::real_path(const std::string& path) const {
  const WatchedCall call(path);
  const std::string whole = joined(name_, path);
  std::error_code error;
  std::string real = std::filesystem::canonical(whole, error);
  if (error == std::errc::filename_too_long)
    return resolve_long_path(whole.starts_with('/') ? whole : current_directory() + "/" + whole);
  return error ? std::nullopt : std::optional(std::move(real));
}

std::string Root::joined(const std::string& root_path, const std::string& path) const {
  if (path.starts_with('/') && absolute_ == Absolute::as_they_are) return path;
  std::string_view rest = without_leading_slashes(path);
  while (rest.starts_with("./")) rest = without_leading_slashes(rest.substr(1));
  return root_path + (root_path.ends_with('/') ? "" : "/") + std::string(rest);
}

Descriptor Root::open_directory(std::string_view path, size_t operand_bytes, int flags) const {
  const std::string_view operand = path.substr(0, operand_bytes);
  const std::string_view beneath = without_leading_slashes(path.substr(operand.size()));
  if (beneath.empty()) return open(operand, flags | O_DIRECTORY);
  return open_without_links(open(operand, kTraversalFlags).get(), beneath, flags | O_DIRECTORY);
}

Descriptor Opener::open(const File& file, int more_flags) {
  return open_with(file, O_RDONLY | O_NONBLOCK | more_flags);
}

Descriptor Opener::open_keeping_access_time(const File& file, int more_flags) try {
  return open(file, more_flags | O_NOATIME);
} catch (const InputError& error) {
  if (error.error_number != EPERM) throw;
  return open(file, more_flags);
}

Descriptor Opener::open_path(const File& file) { return open_with(file, O_PATH); }

Descriptor Opener::open_with(const File& file, int flags) {
  const size_t name_start = file.path.rfind('/') + 1;
  if (name_start == 0 || file.operand_bytes > name_start) return root_.open(file.path, flags);
  const std::string_view parent = std::string_view(file.path).substr(0, name_start);
  return open_at(directory(parent, file.operand_bytes).get(), file.path.substr(name_start),
                 flags | O_NOFOLLOW);
}

Descriptor Opener::open_directory(std::string_view path, size_t operand_bytes, int flags) {
  // The ancestor ends between one and two steps before the path does.
  constexpr size_t kStepBytes = 512;
  const size_t steps = path.size() / kStepBytes;
  const size_t slash =
      steps < 2 ? std::string_view::npos : path.rfind('/', (steps - 1) * kStepBytes);
  if (slash == std::string_view::npos) return root_.open_directory(path, operand_bytes, flags);

  const std::string_view ancestor = path.substr(0, slash + 1);
  const size_t followed_bytes = std::min(operand_bytes, ancestor.size());
  if (!ancestor_.is(ancestor, followed_bytes)) {
    const KeptDirectory old = std::exchange(ancestor_, {});
    const size_t known = old.path.size();
    ancestor_ = {std::string(ancestor), followed_bytes,
                 old.is(ancestor.substr(0, known), std::min(operand_bytes, known))
                     ? descend(old.descriptor, ancestor, known, followed_bytes, O_PATH)
                     : root_.open_directory(ancestor, followed_bytes, O_PATH)};
  }
  return descend(ancestor_.descriptor, path, ancestor.size(), operand_bytes, flags);
}

const Descriptor& Opener::directory(std::string_view path, size_t operand_bytes) {
  if (!last_.is(path, operand_bytes)) {
    last_.descriptor = {};
    last_ = {std::string(path), operand_bytes, open_directory(path, operand_bytes, O_PATH)};
  }
  return last_.descriptor;
}

File Opener::examine_again(const File& file) {
  const WatchedCall call(file.path);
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

std::optional<std::string> RealPaths::of(const File& file) {
  const std::string_view operand = std::string_view(file.path).substr(0, file.operand_bytes);
  if (operand != operand_) {
    operand_ = operand;
    real_operand_ = root_.real_path(operand_);
    if (real_operand_ == "/") real_operand_ = "";
  }
  if (!real_operand_) return {};
  const size_t rest = file.path.find_first_not_of('/', file.operand_bytes);
  return *real_operand_ + (rest == std::string::npos ? "" : "/" + file.path.substr(rest));
}

bool is_same_file(const File& listed, const Root& root, int directory, const std::string& name) {
  const WatchedCall call(listed.path);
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

std::string absolute_path_of(const Descriptor& file) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file.get()), ignored);
}

std::string Root::absolute_path() const {
  return directory_ ? absolute_path_of(*directory_) : current_directory();
}

std::string current_directory() {
  std::error_code ignored;  // A deleted directory has no path, and holds no files.
  return std::filesystem::current_path(ignored).string();
}

}  // namespace dragon
