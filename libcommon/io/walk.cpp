#include "io/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/checksum.h"
#include "base/descriptor.h"
#include "base/limits.h"
#include "base/text.h"
#include "io/write_barrier.h"

namespace dragon {
namespace {

File standard_input() {
  File file{.path = "-", .operand_bytes = 1, .kind = FileKind::stream};
  struct stat status {};
  if (::fstat(STDIN_FILENO, &status) != 0) throw InputError::from_errno(errno);
  // For a regular file, the remaining size is used for progress and to choose the S3 part size.
  if (const off_t at = ::lseek(STDIN_FILENO, 0, SEEK_CUR); S_ISREG(status.st_mode) && at >= 0) {
    file.identity.size = static_cast<u64>(std::max<off_t>(status.st_size - at, 0));
  }
  file.identity.modified = identity_of(status).modified;
  return file;
}

}  // namespace

std::optional<Walk::Item> Walk::next() {
  while (operand_ || !levels_.empty() || (is_second_pass_ && find_changed_directory())) {
    try {
      std::optional<File> file;
      if (operand_) {
        file = visit_operand();
      } else if (levels_.empty()) {
        enter_directory();
      } else if (const std::optional<std::string> name = levels_.back().names.next()) {
        if (!old_names_ || levels_.size() > 1 || !old_names_->contains(*name)) file = visit(*name);
      } else {
        levels_.pop_back();
        directory_ = {};
      }
      if (file) return std::move(*file);
    } catch (InputError& error) {
      // The second pass lists only directories that are changing, so files are expected to vanish.
      if (is_second_pass_ && (error.is_absence() || error.kind == InputError::Kind::replaced))
        continue;
      return Failure{path_, std::move(error)};
    }
  }
  return {};
}

std::optional<File> Walk::visit_operand() {
  path_ = *std::exchange(operand_, {});
  operand_bytes_ = path_.size();
  if (settings_.earlier_operand_bytes) return visit_earlier_file();
  if (path_ == "-") return is_in_shard() ? std::optional(standard_input()) : std::nullopt;
  if (path_.size() > limits::kPathBytesMax) throw InputError::from_errno(ENAMETOOLONG);
  const std::string name = path_.substr(path_.rfind('/') + 1);
  if (!name.empty() && name != "." && name != ".." && is_excluded(name)) return {};

  // A long list of plain files should cost no more than walking them.
  if (const auto plain = settings_.files_only ? root_.plain_file_status(path_) : std::nullopt) {
    operand_is_process_local_ = false;
    if (const size_t directory_bytes = path_.size() - name.size(); directory_bytes != 0)
      operand_bytes_ = directory_bytes;
    File file = describe(*plain);
    if (wants_handle(file)) file.handle = handle_at(opener_.open_path(file).get(), "");
    return file;
  }

  const Descriptor found = root_.open(path_, O_PATH);
  const struct stat status = status_of(found);
  operand_is_process_local_ = root_.is_process_local(path_);
  if (S_ISDIR(status.st_mode)) {
    if (settings_.files_only) throw InputError::from_errno(EISDIR);
    operand_device_ = status.st_dev;
    enter_directory();
    return {};
  }
  if (!is_in_shard()) return {};
  if (settings_.refuses_special_files && !operand_is_process_local_ && !S_ISREG(status.st_mode) &&
      !S_ISBLK(status.st_mode))
    throw InputError{InputError::Kind::not_regular};
  File file = describe(status);
  if (wants_handle(file)) file.handle = handle_at(found.get(), "");
  if (file.kind == FileKind::block_device) {
    file.identity.size = device_size(root_.open(path_, O_RDONLY | O_NONBLOCK));
  }
  return file;
}

File Walk::visit_earlier_file() {
  operand_bytes_ = *settings_.earlier_operand_bytes;
  const Descriptor found = opener_.open_path({path_, operand_bytes_});
  const struct stat status = status_of(found);
  if (!S_ISREG(status.st_mode)) throw InputError{InputError::Kind::not_regular};
  File file = describe(status);
  if (wants_handle(file)) file.handle = handle_at(found.get(), "");
  return file;
}

std::optional<File> Walk::visit(const std::string& name) {
  path_.resize(levels_.back().path_bytes);
  if (!path_.ends_with('/')) path_ += '/';
  const bool is_subdirectory = name.ends_with('/');
  const std::string bare_name = name.substr(0, name.size() - (is_subdirectory ? 1 : 0));
  path_ += bare_name;
  if (is_excluded(bare_name) || (!is_subdirectory && !is_in_shard())) return {};
  if (path_.size() > limits::kPathBytesMax) throw InputError::from_errno(ENAMETOOLONG);

  struct stat status {};
  const int flags = AT_NO_AUTOMOUNT | (settings_.follow_links ? 0 : AT_SYMLINK_NOFOLLOW);
  if (::fstatat(current_directory().get(), bare_name.c_str(), &status, flags) != 0) {
    const int error = errno;
    // A dangling symbolic link is skipped, as `find -L -type f` does.
    const bool dangling =
        settings_.follow_links && (error == ENOENT || error == ENOTDIR || error == ELOOP) &&
        ::fstatat(directory_.get(), bare_name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!dangling) throw InputError::from_errno(error);
    return {};
  }
  if (is_subdirectory != S_ISDIR(status.st_mode)) {
    throw InputError{InputError::Kind::replaced};
  }
  if (is_subdirectory && (!settings_.one_file_system || status.st_dev == operand_device_)) {
    enter_directory();
  }
  if (!S_ISREG(status.st_mode)) return {};
  File file = describe(status);
  if (is_second_pass_ && !was_moved_here(bare_name, file.identity.modified)) return {};
  if (is_second_pass_ && settings_.shard_count != 1) {
    // --merge needs each shard's paths in order.
    throw InputError{InputError::Kind::moved_in_shard};
  }
  if (wants_handle(file)) file.handle = handle_at(directory_.get(), bare_name);
  return file;
}

// Leaves the directory's path in `path_`, to be entered.
bool Walk::find_changed_directory() {
  while (std::optional<DirectoryLog::Directory> directory = log_.next()) {
    const std::optional<struct stat> status = root_.status(directory->path);
    if (status && identity_of(*status) == directory->identity) continue;
    path_ = std::move(directory->path);
    operand_bytes_ = directory->operand_bytes;
    operand_device_ = directory->operand_device;
    operand_is_process_local_ = root_.is_process_local(path_.substr(0, operand_bytes_));
    old_names_ = std::make_unique<OldNames>();
    log_.read_names(old_names_->names);
    old_names_->names.sort();
    return true;
  }
  return false;
}

// A file that was not there before has been moved here if it was created or last modified before
// the walk began. The mtime test covers a move between file systems, which makes a new file.
//
// With shards a moved file is an error, so the test is stricter. It ignores the mtime, since rsync
// gives new files old ones. It also requires that some directory changed between the start of the
// walk and its listing, since otherwise no file can have been missed.
bool Walk::was_moved_here(const std::string& name, const Timestamp& modified) const {
  const bool is_older = birth_time_at(directory_.get(), name).value_or(modified) < start_time_;
  return settings_.shard_count == 1 ? is_older || modified < start_time_
                                    : is_older && has_listed_changed_directory_;
}

bool Walk::OldNames::contains(const std::string& name) {
  while (least && *least < name) least = names.next();
  return least == name;
}

void Walk::enter_directory() {
  directory_ = {};
  Descriptor opened = root_.open_directory(path_, operand_bytes(), O_RDONLY);
  const FileIdentity identity = identity_of(status_of(opened));
  const bool is_ctime_reliable = time_until_next_tick(identity.changed).count() == 0;
  std::string key =
      settings_.follow_links ? identity_key(identity, handle_at(opened.get(), "")) : "";
  size_t bytes_held = 0;
  for (const Level& level : levels_) {
    // A symbolic link to an ancestor, whose files are already being listed.
    if (settings_.follow_links && level.identity_key == key) return;
    bytes_held += level.names.bytes_held();
  }

  // Take half of the remaining sort memory, so that subdirectories always get some.
  const size_t bytes_max =
      std::max(limits::kSortBytesMax - std::min(bytes_held, limits::kSortBytesMax),
               2 * kOutputBufferBytes) /
      2;
  levels_.push_back({SortedNames(spill_, bytes_max), path_.size(), std::move(key)});
  directory_ = std::move(opened);
  const int error = read_names(levels_.back());
  if (!is_second_pass_) {
    has_listed_changed_directory_ |=
        start_time_ - identity.changed < timestamp_resolution(identity.changed);
    log_.add({path_, operand_bytes_, operand_device_,
              is_ctime_reliable ? std::optional(identity) : std::nullopt});
  }
  if (error != 0) throw InputError::from_errno(error);
}

// Returns 0 or an errno value. If reading fails part of the way, the names so far are still walked.
int Walk::read_names(Level& level) {
  const auto add = [&](std::string_view name) {
    level.names.add(name);
    if (!is_second_pass_) log_.add_name(name);
  };
  alignas(dirent64) std::array<char, 32 * kKiB> buffer;
  ssize_t got = 0;
  while ((got = ::getdents64(directory_.get(), buffer.data(), buffer.size())) > 0) {
    for (const char* at = buffer.data(); at < buffer.data() + got;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      if (is_directory(entry->d_name, entry->d_type)) {
        add(std::string(name) + '/');
      } else if (entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN ||
                 (entry->d_type == DT_LNK && settings_.follow_links)) {
        add(name);
      }
    }
  }
  const int error = got < 0 ? errno : 0;
  level.names.sort();
  return error;
}

bool Walk::is_directory(const char* name, unsigned char type) const {
  if (type != DT_UNKNOWN && (type != DT_LNK || !settings_.follow_links)) return type == DT_DIR;
  struct stat status {};
  const int flags = AT_NO_AUTOMOUNT | (settings_.follow_links ? 0 : AT_SYMLINK_NOFOLLOW);
  return ::fstatat(directory_.get(), name, &status, flags) == 0 && S_ISDIR(status.st_mode);
}

const Descriptor& Walk::current_directory() {
  if (!directory_) {
    const std::string_view path = std::string_view(path_).substr(0, levels_.back().path_bytes);
    directory_ = root_.open_directory(path, operand_bytes(), O_PATH);
  }
  return directory_;
}

// A pattern with a slash matches the end of the path, from the start of any component.
bool Walk::is_excluded(const std::string& name) const {
  return std::any_of(settings_.excludes.begin(), settings_.excludes.end(),
                     [&](const std::string& pattern) {
                       if (pattern.find('/') == std::string::npos)
                         return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
                       size_t start = 0;
                       do {
                         if (::fnmatch(pattern.c_str(), path_.c_str() + start, 0) == 0) return true;
                         start = path_.find('/', start) + 1;
                       } while (start != 0);
                       return false;
                     });
}

bool Walk::is_in_shard() const {
  if (settings_.shard_count == 1) return true;
  return checksum(as_bytes(path_)) % settings_.shard_count == settings_.shard_index;
}

bool Walk::wants_handle(const File& file) const {
  return file.kind == FileKind::regular && (file.links > 1 || settings_.wants_all_handles);
}

File Walk::describe(const struct stat& status) {
  File file{path_,
            operand_bytes(),
            FileKind::regular,
            identity_of(status),
            static_cast<u32>(status.st_nlink),
            may_have_holes(status)};
  if (S_ISBLK(status.st_mode) && !operand_is_process_local_) {
    file.kind = FileKind::block_device;
  } else if (operand_is_process_local_ || !S_ISREG(status.st_mode)) {
    file.kind = FileKind::stream;
  } else if (may_be_pseudo_file(status)) {
    // A pseudo-file, as in /proc and /sys: neither it nor its file system has any blocks. Its size
    // is meaningless, so read it as a stream.
    const auto [known, is_new] = device_is_virtual_.try_emplace(status.st_dev, false);
    struct statfs system {};
    if (is_new) {
      known->second =
          ::fstatfs(root_.open(path_, O_PATH).get(), &system) == 0 && system.f_blocks == 0;
    }
    if (known->second) file.kind = FileKind::stream;
  }
  return file;
}

}  // namespace dragon
