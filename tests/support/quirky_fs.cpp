// quirky-fs SOURCE MOUNTPOINT [QUIRK...]
//
// Shows the directory SOURCE through FUSE, with the quirks of real file systems. It stays in the
// foreground, and ends when it is unmounted.
//
//   same-identity  All files have one inode number, two links and the same times, as those in Btrfs
//                  subvolumes behind NFS may. All directories have another one.
//   whole-seconds  Times have no fractions, as on many file servers.
//   false-holes    SEEK_DATA finds no data, as it has in some versions of ZFS.
//   cached         The kernel may keep attributes for a minute, as an NFS client does.
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <fcntl.h>
#include <fuse.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <set>
#include <string>
#include <string_view>

namespace {

struct Settings {
  static const Settings& get() { return *static_cast<Settings*>(fuse_get_context()->private_data); }

  std::string source;
  std::set<std::string_view> quirks;
};

bool has(std::string_view quirk) { return Settings::get().quirks.contains(quirk); }
std::string real(const char* path) { return Settings::get().source + path; }
int result_of(ssize_t returned) { return returned < 0 ? -errno : static_cast<int>(returned); }
int descriptor(const fuse_file_info* file) { return static_cast<int>(file->fh); }

void* start(fuse_conn_info* connection, fuse_config* config) {
  config->use_ino = 1;
  config->entry_timeout = config->attr_timeout = has("cached") ? 60 : 0;
  // Otherwise every read would ask for the attributes, once they have timed out.
  connection->want &= ~FUSE_CAP_AUTO_INVAL_DATA;
  return fuse_get_context()->private_data;
}

int get_attributes(const char* path, struct stat* status, fuse_file_info* /*file*/) {
  if (::lstat(real(path).c_str(), status) != 0) return -errno;
  if (has("same-identity")) {
    status->st_ino = S_ISDIR(status->st_mode) ? 256 : 257;
    status->st_nlink = 2;
    status->st_mtim = status->st_ctim = {1'000'000'000, 1};
  }
  if (has("whole-seconds")) status->st_mtim.tv_nsec = status->st_ctim.tv_nsec = 0;
  if (has("false-holes")) status->st_blocks = 1;
  return 0;
}

int list(const char* path, void* names, fuse_fill_dir_t add, off_t /*offset*/,
         fuse_file_info* /*file*/, fuse_readdir_flags /*flags*/) {
  DIR* const directory = ::opendir(real(path).c_str());
  if (directory == nullptr) return -errno;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this directory stream
  while (const dirent* entry = ::readdir(directory)) add(names, entry->d_name, nullptr, 0, {});
  return result_of(::closedir(directory));
}

int open_file(const char* path, mode_t mode, fuse_file_info* file) {
  const int opened = ::open(real(path).c_str(), file->flags & ~O_DIRECT, mode);
  file->fh = opened;
  return opened < 0 ? -errno : 0;
}

fuse_operations operations() {
  fuse_operations table{};
  table.init = start;
  table.getattr = get_attributes;
  table.readdir = list;
  table.create = open_file;
  table.open = [](const char* path, fuse_file_info* file) { return open_file(path, 0, file); };
  table.release = [](const char*, fuse_file_info* file) {
    return result_of(::close(descriptor(file)));
  };
  table.read = [](const char*, char* to, size_t size, off_t offset, fuse_file_info* file) {
    return result_of(::pread(descriptor(file), to, size, offset));
  };
  table.write = [](const char*, const char* from, size_t size, off_t offset, fuse_file_info* file) {
    return result_of(::pwrite(descriptor(file), from, size, offset));
  };
  table.lseek = [](const char*, off_t, int, fuse_file_info*) -> off_t {
    return has("false-holes") ? -ENXIO : -ENOSYS;
  };
  table.rename = [](const char* from, const char* to, unsigned) {
    return result_of(::rename(real(from).c_str(), real(to).c_str()));
  };
  table.truncate = [](const char* path, off_t size, fuse_file_info*) {
    return result_of(::truncate(real(path).c_str(), size));
  };
  table.unlink = [](const char* path) { return result_of(::unlink(real(path).c_str())); };
  table.statfs = [](const char* path, struct statvfs* status) {
    return result_of(::statvfs(real(path).c_str(), status));
  };
  return table;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  Settings settings{argv[1], {argv + 3, argv + argc}};
  std::string foreground = "-f";
  std::array arguments{argv[0], foreground.data(), argv[2]};
  const fuse_operations table = operations();
  return fuse_main(arguments.size(), arguments.data(), &table, &settings);
}
