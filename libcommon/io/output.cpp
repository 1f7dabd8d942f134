#include "io/output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"

namespace dragon {
namespace {

std::string fresh_temporary_name() {
  return fmt::format(".dragon-{:08x}.tmp", static_cast<u32>(random_number()));
}

std::string path_of(const Descriptor& descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor.get());
}

// The inherited descriptor that `path` names, if any. Its file is written in place, never replaced:
// the parent process may have opened it for appending.
std::optional<int> descriptor_named(std::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    const auto number =
        path.starts_with(prefix) ? parse_count(path.substr(prefix.size())) : std::nullopt;
    if (number && *number <= INT_MAX) return static_cast<int>(*number);
  }
  return {};
}

// If the output is a symbolic link, its target is replaced or created, and the link is kept.
std::filesystem::path follow_symlinks(const std::string& path) {
  std::filesystem::path target = path;
  for (int links = 0; links < limits::kLinksFollowedMax; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(target, not_a_link);
    if (not_a_link) return target;
    target = target.parent_path() / next;
  }
  throw SystemError(path, ELOOP);
}

}  // namespace

Output::Output(const std::string& path, Partial partial)
    : subject_(path == "-" ? "standard output" : path), partial_(partial) {
  struct stat status {};
  if (const std::optional<int> inherited = descriptor_named(path)) {
    file_ = Descriptor(::fcntl(*inherited, F_DUPFD_CLOEXEC, 0));
  } else if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    file_ = Descriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  } else {
    open_replacement(path);
  }
  if (!file_) fail();
  add_output_file(file_.get(), "");
}

Output::~Output() {
  if (!temporary_name_.empty()) ::unlinkat(directory_.get(), temporary_name_.c_str(), 0);
}

void Output::open_replacement(const std::string& path) {
  const std::filesystem::path target = follow_symlinks(path);
  name_ = target.filename();
  if (name_.empty()) throw SystemError(subject_, ENOENT);
  const std::string directory = target.has_parent_path() ? target.parent_path() : ".";
  directory_ = Descriptor(::open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) fail();
  add_output_file(directory_.get(), name_);
  if (partial_ == Partial::possible) add_output_file(directory_.get(), partial_name(name_));

  // An O_TMPFILE file leaves nothing behind, however the process ends.
  file_ = Descriptor(::openat(directory_.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (!file_ || ::access(path_of(file_).c_str(), F_OK) != 0) {
    const std::string name = fresh_temporary_name();
    removal_.emplace(directory_.get(), name);
    file_ = Descriptor(
        ::openat(directory_.get(), name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (!file_) fail();
    temporary_name_ = name;
  }
  struct stat old {};
  if (::fstatat(directory_.get(), name_.c_str(), &old, 0) == 0) {
    // Failures are ignored: fchown() needs root, and some file systems have no modes.
    [[maybe_unused]] const int owned = ::fchown(file_.get(), old.st_uid, old.st_gid);
    ::fchmod(file_.get(), old.st_mode & ACCESSPERMS);
  }
}

void Output::add_output_file(int directory, const std::string& name) {
  struct stat status {};
  if (::fstatat(directory, name.c_str(), &status, AT_EMPTY_PATH) == 0 && S_ISREG(status.st_mode)) {
    output_files_.push_back({directory, name, status.st_ino, !name.empty() && status.st_nlink > 1});
  }
}

void Output::share_with_readers() {
  struct stat old {};
  if (!directory_ ||
      (::fstatat(directory_.get(), name_.c_str(), &old, 0) == 0 && (old.st_mode & S_IRGRP) != 0))
    return;
  ::fchmod(file_.get(), 0644);
}

bool Output::is_terminal() const { return ::isatty(file_.get()) == 1; }

bool Output::is(const File& file, const Root& root) const {
  return std::ranges::any_of(output_files_, [&](const OutputFile& entry) {
    return entry.inode == file.identity.inode &&
           (!entry.has_other_links || entry.name == file.path.substr(file.path.rfind('/') + 1)) &&
           is_same_file(file, root, entry.directory, entry.name);
  });
}

bool Output::clashes_with(const Output& other) const {
  if (!directory_ && !other.directory_) return false;
  if (directory_ && other.directory_) {
    return name_ == other.name_ &&
           identity_key_at(directory_.get()) == identity_key_at(other.directory_.get());
  }
  const Output& replacing = directory_ ? *this : other;
  const std::optional<std::string> written =
      identity_key_at((directory_ ? other : *this).file_.get());
  return written && std::ranges::any_of(replacing.output_files_, [&](const OutputFile& entry) {
           return identity_key_at(entry.directory, entry.name) == written;
         });
}

void Output::write(std::string_view text) {
  buffer_ += text;
  if (buffer_.size() >= kOutputBufferBytes) flush();
}

void Output::flush() {
  if (buffer_.empty()) return;
  if (before_writing_) before_writing_();
  const int error = write_all(file_.get(), as_bytes(buffer_));
  buffer_.clear();
  if (error != 0) throw SystemError(subject_, error);
}

void Output::commit(std::string_view last_text) {
  write(last_text);
  publish(name_);
  // An earlier run's FILE.partial is now out of date.
  if (directory_ && partial_ == Partial::possible)
    ::unlinkat(directory_.get(), partial_name(name_).c_str(), 0);
}

std::optional<std::string> Output::keep_partial() {
  publish(partial_name(name_));
  return directory_ ? std::optional(partial_name(subject_)) : std::nullopt;
}

void Output::publish(const std::string& name) {
  flush();
  if (!directory_) {
    // A network file system may report a full disk only on close().
    if (::close(::dup(file_.get())) != 0) fail();
    return;
  }
  if (::fsync(file_.get()) != 0) fail();
  if (temporary_name_.empty()) {
    const std::string link = fresh_temporary_name();
    removal_.emplace(directory_.get(), link);
    if (::linkat(AT_FDCWD, path_of(file_).c_str(), directory_.get(), link.c_str(),
                 AT_SYMLINK_FOLLOW) != 0)
      fail();
    temporary_name_ = link;
  }
  if (::renameat(directory_.get(), temporary_name_.c_str(), directory_.get(), name.c_str()) != 0)
    fail();
  temporary_name_.clear();
  // A directory that may be written but not read cannot be synced.
  const Descriptor readable(::openat(directory_.get(), ".", O_RDONLY | O_CLOEXEC));
  if (readable && ::fsync(readable.get()) != 0 && errno != EINVAL) fail();
}

void Output::fail() const { throw SystemError(subject_, errno); }

void refuse_to_overwrite(const std::vector<std::string>& inputs, const std::string& output) {
  const auto place_of = [](const std::string& path) {
    return path == "-" ? path : Root().real_path(path).value_or(tidy_directory(path));
  };
  if (output != "-" && std::ranges::count(inputs, place_of(output), place_of) != 0)
    throw UsageError(output, "it would be overwritten, and this run needs it");
}

}  // namespace dragon
