#include "io/walk_calls.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "base/checksum.h"
#include "base/text.h"
#include "model/recipe.h"

namespace dragon::walk {
namespace {

// The most that the names of a directory may take if it is listed ahead of its turn.
constexpr size_t kSmallDirectoryBytesMax = 256 * kKiB;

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

std::string with_slash(std::string path) {
  if (!path.ends_with('/')) path += '/';
  return path;
}

std::shared_ptr<const DirectoryPath> extended(const std::shared_ptr<const DirectoryPath>& parent,
                                              const std::string& name, std::string key) {
  constexpr size_t kCopiedBytesMax = 256;
  DirectoryPath path = parent->rest.size() < kCopiedBytesMax ? *parent : DirectoryPath{parent};
  if (!name.empty()) path.rest += (parent->rest.ends_with('/') ? "" : "/") + name;
  if (!key.empty()) path.identity_keys.push_back(std::move(key));
  return std::make_shared<const DirectoryPath>(std::move(path));
}

}  // namespace

std::string DirectoryPath::text() const {
  std::vector<const std::string*> parts;
  for (const DirectoryPath* part = this; part != nullptr; part = part->start.get())
    parts.push_back(&part->rest);
  std::string text;
  std::for_each(parts.rbegin(), parts.rend(), [&](const std::string* part) { text += *part; });
  return text;
}

bool DirectoryPath::has_identity_key(const std::string& key) const {
  return std::ranges::count(identity_keys, key) != 0 || (start && start->has_identity_key(key));
}

std::string Directory::path_of(const std::string& name) const {
  return with_slash(path->text()) + name;
}

// One call, on one thread.
class Caller::Run {
 public:
  Run(Caller& caller, Pass pass, Opener& opener, const WatchedCall::Handler* on_timeout)
      : caller_(caller), pass_(pass), opener_(opener), on_timeout_(on_timeout) {}

  void operator()(const VisitOperands& call) {
    results.reserve(call.paths.size());
    for (const std::string& path : call.paths) attempt(path, [&] { visit_operand(path); });
  }

  void operator()(const StatFiles& call) {
    results.reserve(call.names.size());
    const std::string parent = with_slash(call.directory.path->text());
    for (const std::string& name : call.names) {
      const std::string path = parent + name;
      if (caller_.is_excluded(path, name) || !caller_.is_in_shard(path)) continue;
      attempt(path, [&] {
        settings_.lists_nodes ? visit_node(call.directory, path, name)
                              : visit_file(call.directory, path, name);
      });
    }
  }

  void operator()(const ListDirectory& call) {
    for (const std::string& path : caller_.paths_of(call)) attempt(path, [&] { list(call, path); });
  }

  void operator()(const FindChanged& call) {
    for (const DirectoryLog::Directory& old : call.directories) {
      const WatchedCall watched(old.path, &caller_, on_timeout_);
      if (old.identity && old.identity == identity_now(old)) continue;
      results.emplace_back(ListDirectory{
          .parent = {std::make_shared<const DirectoryPath>(DirectoryPath{nullptr, old.path}),
                     old.operand_bytes, old.operand_device,
                     root_.is_process_local(old.path.substr(0, old.operand_bytes))},
          .old_names = old.names});
    }
  }

  std::vector<Result> results;

 private:
  template <class Visit>
  void attempt(const std::string& path, Visit visit) try {
    const WatchedCall watched(path, &caller_, on_timeout_);
    if (path.size() > limits::kPathBytesMax) throw InputError::from_errno(ENAMETOOLONG);
    visit();
  } catch (InputError& error) {
    // The second pass lists only directories that are changing, so files are expected to vanish.
    if (!pass_.is_second || (!error.is_absence() && error.kind != InputError::Kind::replaced))
      results.emplace_back(Failure{path, std::move(error)});
  }

  void visit_operand(const std::string& path) {
    if (settings_.earlier_operand_bytes) return visit_earlier_file(path);
    if (path == "-") {
      if (caller_.is_in_shard(path)) results.emplace_back(standard_input());
      return;
    }
    const std::string name = path.substr(path.rfind('/') + 1);
    if (!name.empty() && name != "." && name != ".." && caller_.is_excluded(path, name)) return;

    // A long list of plain files should cost no more than walking them.
    if (const auto plain = settings_.files_only ? root_.plain_file_status(path) : std::nullopt) {
      const size_t directory_bytes = path.size() - name.size();
      File file = describe(path, directory_bytes != 0 ? directory_bytes : path.size(), *plain);
      if (wants_handle(file)) file.handle = handle_at(opener_.open_path(file).get(), "");
      results.emplace_back(std::move(file));
      return;
    }

    const Descriptor found = root_.open(path, O_PATH);
    const struct stat status = status_of(found);
    const bool is_process_local = root_.is_process_local(path);
    if (S_ISDIR(status.st_mode)) {
      if (settings_.files_only) throw InputError::from_errno(EISDIR);
      if (!is_process_local) find_mounts_beneath(path, found);
      results.emplace_back(
          ListDirectory{{std::make_shared<const DirectoryPath>(DirectoryPath{nullptr, path}),
                         path.size(), status.st_dev, is_process_local}});
      return;
    }
    if (!caller_.is_in_shard(path)) return;
    if (settings_.refuses_special_files && !is_process_local && !S_ISREG(status.st_mode) &&
        !S_ISBLK(status.st_mode))
      throw InputError{InputError::Kind::not_regular};
    File file = describe(path, path.size(), status, is_process_local);
    if (wants_handle(file)) file.handle = handle_at(found.get(), "");
    if (file.kind == FileKind::block_device)
      file.identity.size = device_size(root_.open(path, O_RDONLY | O_NONBLOCK));
    results.emplace_back(std::move(file));
  }

  // Following links needs all of a directory's ancestors, which a walk from a mount point lacks.
  void find_mounts_beneath(const std::string& operand, const Descriptor& directory) {
    if (!settings_.lists_ahead || settings_.one_file_system || settings_.follow_links ||
        caller_.mounts().empty())
      return;
    const std::string real_path = absolute_path_of(directory);
    if (real_path.empty()) return;
    const std::string real_operand = with_slash(real_path);
    for (const Mount* mount : caller_.mounts().beneath(real_operand)) {
      std::string path = operand;
      bool is_excluded = false;
      for (const auto& name : std::filesystem::path(mount->point.substr(real_operand.size()))) {
        path = with_slash(std::move(path)) + name.string();
        is_excluded |= caller_.is_excluded(path, name);
      }
      if (!is_excluded)
        results.emplace_back(MountBeneath{{std::move(path), operand.size()}, mount});
    }
  }

  void visit_earlier_file(const std::string& path) {
    const Descriptor found = opener_.open_path({path, *settings_.earlier_operand_bytes});
    const struct stat status = status_of(found);
    if (!S_ISREG(status.st_mode)) throw InputError{InputError::Kind::not_regular};
    File file = describe(path, *settings_.earlier_operand_bytes, status);
    if (wants_handle(file)) file.handle = handle_at(found.get(), "");
    results.emplace_back(std::move(file));
  }

  void visit_file(const Directory& directory, const std::string& path, const std::string& name) {
    const int parent = parent_of(directory, path, name);
    const std::optional<struct stat> status = status_of_entry(parent, name, false);
    if (!status || !S_ISREG(status->st_mode)) return;
    File file = describe(path, directory.operand_bytes, *status, directory.is_process_local);
    if (pass_.is_second && !was_moved_here(parent, name, file.identity.modified)) return;
    // --merge needs each shard's paths in order.
    if (pass_.is_second && settings_.shard_count != 1)
      throw InputError{InputError::Kind::moved_in_shard};
    if (wants_handle(file)) file.handle = handle_at(parent, name);
    results.emplace_back(std::move(file));
  }

  void visit_node(const Directory& directory, const std::string& path, const std::string& name) {
    const int parent = parent_of(directory, path, name);
    struct stat status {};
    if (::fstatat(parent, name.c_str(), &status, stat_flags_) != 0)
      throw InputError::from_errno(errno);
    File file = describe(path, directory.operand_bytes, status, directory.is_process_local);
    if (pass_.is_second && !was_moved_here(parent, name, file.identity.modified)) return;
    if (wants_handle(file)) file.handle = handle_at(parent, name);
    results.emplace_back(FoundNode{std::make_shared<const Node>(
        Node{std::move(file), metadata_at(parent, name, status, settings_.wants_xattrs)})});
  }

  void list(const ListDirectory& call, const std::string& path) {
    if (!call.name.empty()) {
      const auto status = status_of_entry(parent_of(call.parent, path, call.name), call.name, true);
      if (!status || (settings_.one_file_system && status->st_dev != call.parent.operand_device))
        return;
    }
    const Descriptor opened =
        opener_.open_directory(path, followed_bytes(path, call.parent.operand_bytes), O_RDONLY);
    const FileIdentity identity = identity_of(status_of(opened));
    const bool is_ctime_reliable = time_until_next_tick(identity.changed).count() == 0;
    std::string key =
        settings_.follow_links ? identity_key(identity, handle_at(opened.get(), "")) : "";
    // A symbolic link to an ancestor, whose files are already being listed.
    if (settings_.follow_links && call.parent.path->has_identity_key(key)) return;

    const bool is_early = call.sort_bytes_max == 0;
    auto listing = std::make_unique<Listing>(is_early ? kUnlimited : call.sort_bytes_max);
    const std::optional<int> error = read_names(opened, with_slash(path), *listing,
                                                is_early ? kSmallDirectoryBytesMax : kUnlimited);
    if (!error) {
      results.emplace_back(ListDirectory{call.parent, call.name, call.old_names, 0, true});
      return;
    }
    listing->directory = call.parent;
    listing->directory.path = extended(call.parent.path, call.name, std::move(key));
    listing->old_names = call.old_names;
    listing->changed = identity.changed;
    if (!pass_.is_second) {
      listing->log_entry = {path, call.parent.operand_bytes, call.parent.operand_device,
                            is_ctime_reliable ? std::optional(identity) : std::nullopt};
    }
    // If reading fails part of the way, the names so far are still walked.
    if (*error != 0 && !(pass_.is_second && *error == ENOENT))
      results.emplace_back(Failure{path, InputError::from_errno(*error)});
    results.emplace_back(std::move(listing));
  }

  // Returns 0 or an errno value, or nullopt if the names take more than `bytes_max`.
  std::optional<int> read_names(const Descriptor& directory, const std::string& prefix,
                                Listing& listing, u64 bytes_max) const {
    // The first path, cut after the component that is in this directory.
    std::string_view first_name = settings_.first_path;
    first_name = first_name.starts_with(prefix) ? first_name.substr(prefix.size()) : "";
    if (const size_t slash = first_name.find('/'); slash != std::string_view::npos)
      first_name = first_name.substr(0, slash + 1);
    const auto add = [&](const std::string& name) {
      if (name < first_name) return;
      listing.names.add(name);
      if (!pass_.is_second)
        listing.unsorted_names.append(as_bytes({name.c_str(), name.size() + 1}));
    };
    alignas(dirent64) std::array<char, 32 * kKiB> buffer;
    ssize_t got = 0;
    while ((got = ::getdents64(directory.get(), buffer.data(), buffer.size())) > 0) {
      for (const char* at = buffer.data(); at < buffer.data() + got;) {
        WatchedCall::note_progress();
        const auto* entry = reinterpret_cast<const dirent64*>(at);
        at += entry->d_reclen;
        const std::string name = entry->d_name;
        if (name == "." || name == "..") continue;
        const bool is_subdirectory = is_directory(directory, *entry);
        const bool may_be_regular = entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN ||
                                    (entry->d_type == DT_LNK && settings_.follow_links);
        if (is_subdirectory) add(name + '/');
        if (settings_.lists_nodes || (may_be_regular && !is_subdirectory)) add(name);
      }
      if (listing.names.bytes_held() > bytes_max) return {};
    }
    const int error = got < 0 ? errno : 0;
    listing.names.sort();
    return error;
  }

  bool is_directory(const Descriptor& directory, const dirent64& entry) const {
    if (entry.d_type != DT_UNKNOWN && (entry.d_type != DT_LNK || !settings_.follow_links))
      return entry.d_type == DT_DIR;
    struct stat status {};
    return ::fstatat(directory.get(), entry.d_name, &status, stat_flags_) == 0 &&
           S_ISDIR(status.st_mode);
  }

  int parent_of(const Directory& directory, std::string_view path, const std::string& name) {
    path.remove_suffix(name.size());
    return opener_.directory(path, followed_bytes(path, directory.operand_bytes)).get();
  }

  // Nullopt for a dangling symbolic link, which is skipped as by `find -L -type f`.
  std::optional<struct stat> status_of_entry(int parent, const std::string& name,
                                             bool was_directory) const {
    struct stat status {};
    if (::fstatat(parent, name.c_str(), &status, stat_flags_) != 0) {
      const int error = errno;
      if (settings_.follow_links && (error == ENOENT || error == ENOTDIR || error == ELOOP) &&
          ::fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
        return {};
      throw InputError::from_errno(error);
    }
    if (was_directory != S_ISDIR(status.st_mode)) throw InputError{InputError::Kind::replaced};
    return status;
  }

  std::optional<FileIdentity> identity_now(const DirectoryLog::Directory& old) try {
    // Up to this length, one statx() is quicker than opening the directory first.
    constexpr size_t kShortPathBytes = 1024;
    const std::optional<struct stat> status =
        old.path.size() < kShortPathBytes
            ? root_.status(old.path)
            : status_of(opener_.directory(old.path, followed_bytes(old.path, old.operand_bytes)));
    return status ? std::optional(identity_of(*status)) : std::nullopt;
  } catch (const InputError&) {
    return {};
  }

  // A file that was not there before has been moved here if it was created or last modified before
  // the walk began. The mtime test covers a move between file systems, which makes a new file.
  //
  // With shards a moved file is an error, so the test is stricter. It ignores the mtime, since
  // rsync gives new files old ones. It also requires that some directory changed between the start
  // of the walk and its listing, since otherwise no file can have been missed.
  bool was_moved_here(int parent, const std::string& name, const Timestamp& modified) const {
    const bool is_older = birth_time_at(parent, name).value_or(modified) < caller_.start_time_;
    return settings_.shard_count == 1 ? is_older || modified < caller_.start_time_
                                      : is_older && pass_.has_listed_changed_directory;
  }

  size_t followed_bytes(std::string_view path, size_t operand_bytes) const {
    return settings_.follow_links ? path.size() : operand_bytes;
  }

  bool wants_handle(const File& file) const {
    return file.kind == FileKind::regular && (file.links > 1 || settings_.wants_all_handles);
  }

  File describe(const std::string& path, size_t operand_bytes, const struct stat& status,
                bool is_process_local = false) {
    File file{path,
              followed_bytes(path, operand_bytes),
              FileKind::regular,
              identity_of(status),
              static_cast<u32>(status.st_nlink),
              may_have_holes(status)};
    if (S_ISBLK(status.st_mode) && !is_process_local) {
      file.kind = FileKind::block_device;
    } else if (is_process_local || !S_ISREG(status.st_mode) ||
               (may_be_pseudo_file(status) && is_on_virtual_device(path, status.st_dev))) {
      file.kind = FileKind::stream;
    }
    return file;
  }

  // A pseudo-file, as in /proc and /sys, has no blocks and neither has its file system. Its size is
  // meaningless, so it is read as a stream.
  bool is_on_virtual_device(const std::string& path, u64 device) {
    std::unique_lock lock(caller_.mutex_);
    std::map<u64, bool>& known = caller_.device_is_virtual_;
    if (const auto found = known.find(device); found != known.end()) return found->second;
    lock.unlock();
    struct statfs system {};
    const bool is_virtual =
        ::fstatfs(root_.open(path, O_PATH).get(), &system) == 0 && system.f_blocks == 0;
    lock.lock();
    return known[device] = is_virtual;
  }

  Caller& caller_;
  Pass pass_;
  Opener& opener_;
  const WatchedCall::Handler* on_timeout_;
  const Root& root_ = caller_.root_;
  const WalkSettings& settings_ = caller_.settings_;
  int stat_flags_ = AT_NO_AUTOMOUNT | (settings_.follow_links ? 0 : AT_SYMLINK_NOFOLLOW);
};

std::vector<Result> Caller::run(const Call& call, Pass pass, Opener& opener,
                                const WatchedCall::Handler* on_timeout) {
  Run run(*this, pass, opener, on_timeout);
  std::visit(run, call);
  return std::move(run.results);
}

const StorageMounts& Caller::mounts() const {
  std::call_once(mounts_read_, [&] { mounts_.emplace(MountTable::read(), root_.absolute_path()); });
  return mounts_.value();
}

std::vector<std::string> Caller::paths_of(const Call& call) const {
  std::vector<std::string> paths;
  if (const auto* operands = std::get_if<VisitOperands>(&call)) {
    paths = operands->paths;
  } else if (const auto* files = std::get_if<StatFiles>(&call)) {
    for (const std::string& name : files->names) {
      std::string path = files->directory.path_of(name);
      if (!is_excluded(path, name) && is_in_shard(path)) paths.push_back(std::move(path));
    }
  } else if (const auto* list = std::get_if<ListDirectory>(&call)) {
    std::string path =
        list->name.empty() ? list->parent.path->text() : list->parent.path_of(list->name);
    if (list->name.empty() || !is_excluded(path, list->name)) paths.push_back(std::move(path));
  } else {
    for (const DirectoryLog::Directory& old : std::get<FindChanged>(call).directories)
      paths.push_back(old.path);
  }
  return paths;
}

// A pattern with a slash matches the end of the path, from the start of any component.
bool Caller::is_excluded(const std::string& path, const std::string& name) const {
  return std::ranges::any_of(settings_.excludes, [&](const std::string& pattern) {
    if (pattern.find('/') == std::string::npos)
      return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    size_t start = 0;
    do {
      if (::fnmatch(pattern.c_str(), path.c_str() + start, 0) == 0) return true;
      start = path.find('/', start) + 1;
    } while (start != 0);
    return false;
  });
}

bool Caller::is_in_shard(const std::string& path) const {
  return settings_.shard_count == 1 ||
         checksum(as_bytes(path)) % settings_.shard_count == settings_.shard_index;
}

}  // namespace dragon::walk
