// slow-fs SOURCE MOUNTPOINT [NAME=VALUE...]
//
// A read-only FUSE view of a directory that is as slow, or as faulty, as real storage. It sleeps,
// so it costs little CPU. It goes into the background, and ends when it is unmounted.
//
//   latency_us=N     Each request waits this long, and any number may wait at once, as on a server.
//   rate_mb=N        Reads share one channel of so many MB/s.
//   seek_ms=N        A read that does not follow the last one holds the channel for up to this
//   long,
//                    as on a spinning disk. It is meant for one image file, under a loop device.
//   bad=OFFSET+SIZE  Reads that touch this range of any file fail with EIO. It may be repeated.
//   hang=FILE        No request is answered while FILE, an absolute path, exists.
//   hang_reads=FILE  The same, for reads alone.
//   hang_path=PATH   Only requests for this path, such as /a/b, hang.
//   first_inode=N    This is added to every inode number.
//   uncached=1       Reads bypass the page cache, so the log shows just what programs ask for.
//   log=FILE         Gets a line `KIND OFFSET SIZE IN-FLIGHT PATH` for each stat, read and failure.
#define FUSE_USE_VERSION 312
#include <dirent.h>
#include <fcntl.h>
#include <fuse.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

int source = -1;
int log_file = -1;
std::map<std::string, double> numbers{
    {"latency_us", 0}, {"rate_mb", 0}, {"seek_ms", 0}, {"first_inode", 0}, {"uncached", 0}};
std::map<std::string, std::string> paths{
    {"hang", ""}, {"hang_reads", ""}, {"hang_path", ""}, {"log", ""}};
std::vector<std::pair<off_t, off_t>> bad_ranges;

const char* relative(const char* path) { return path[1] != 0 ? path + 1 : "."; }

void hang_while(const std::string& file, const char* path) {
  if (file.empty() || (!paths.at("hang_path").empty() && paths.at("hang_path") != path)) return;
  while (::access(file.c_str(), F_OK) == 0) std::this_thread::sleep_for(Seconds(0.02));
}

void round_trip(const char* path) {
  hang_while(paths.at("hang"), path);
  std::this_thread::sleep_for(Seconds(numbers.at("latency_us") / 1e6));
}

void write_log(const char* kind, off_t offset, size_t size, int in_flight, const char* path) {
  if (log_file >= 0) ::dprintf(log_file, "%s %ld %zu %d %s\n", kind, offset, size, in_flight, path);
}

// A short hop forward costs what reading it would. Any other costs half of seek_ms for the
// rotation, and up to as much again by the square root of the distance.
double seek_seconds(off_t from, off_t to) {
  constexpr double kFullStrokeBytes = 4e9;
  const double distance = std::abs(static_cast<double>(to - from));
  const double seek =
      numbers.at("seek_ms") / 2e3 * (1 + std::sqrt(std::min(1.0, distance / kFullStrokeBytes)));
  return to >= from ? std::min(seek, distance / (numbers.at("rate_mb") * 1e6)) : seek;
}

void use_channel(off_t offset, size_t bytes) {
  static std::mutex mutex;
  static Clock::time_point free_at;
  static off_t head = 0;
  const double rate = numbers.at("rate_mb") * 1e6;
  if (rate == 0) return;
  // A disk reads on into its own cache, so a reader that comes back at once loses nothing.
  constexpr auto kGrace = std::chrono::microseconds(500);
  std::unique_lock lock(mutex);
  const Seconds cost(seek_seconds(head, offset) + static_cast<double>(bytes) / rate);
  head = offset + static_cast<off_t>(bytes);
  free_at =
      std::max(free_at, Clock::now() - kGrace) + std::chrono::duration_cast<Clock::duration>(cost);
  const Clock::time_point until = free_at;
  lock.unlock();
  std::this_thread::sleep_until(until);
}

int get_attributes(const char* path, struct stat* status, fuse_file_info* /*file*/) {
  static std::atomic<int> in_flight = 0;
  write_log("stat", 0, 0, ++in_flight, path);
  round_trip(path);
  --in_flight;
  if (::fstatat(source, relative(path), status, AT_SYMLINK_NOFOLLOW) != 0) return -errno;
  status->st_ino += static_cast<ino_t>(numbers.at("first_inode"));
  return 0;
}

int list(const char* path, void* buffer, fuse_fill_dir_t fill, off_t /*offset*/,
         fuse_file_info* /*file*/, fuse_readdir_flags /*flags*/) {
  round_trip(path);
  DIR* const directory = ::fdopendir(::openat(source, relative(path), O_RDONLY | O_DIRECTORY));
  if (directory == nullptr) return -errno;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream
  while (const dirent* entry = ::readdir(directory)) {
    struct stat status {};
    status.st_ino = entry->d_ino + static_cast<ino_t>(numbers.at("first_inode"));
    status.st_mode = DTTOIF(entry->d_type);
    fill(buffer, entry->d_name, &status, 0, {});
  }
  return ::closedir(directory);
}

int read_file(const char* path, char* buffer, size_t size, off_t offset, fuse_file_info* file) {
  static std::atomic<int> in_flight = 0;
  const bool is_bad = std::ranges::any_of(bad_ranges, [&](const auto& bad) {
    return offset < bad.second && bad.first < offset + static_cast<off_t>(size);
  });
  write_log(is_bad ? "failure" : "read", offset, size, ++in_flight, path);
  hang_while(paths.at("hang_reads"), path);
  round_trip(path);
  const ssize_t got = is_bad ? -1 : ::pread(static_cast<int>(file->fh), buffer, size, offset);
  if (got >= 0) use_channel(offset, got);
  --in_flight;
  return got >= 0 ? static_cast<int>(got) : -EIO;
}

fuse_operations operations() {
  fuse_operations table{};
  table.init = [](fuse_conn_info* connection, fuse_config* config) -> void* {
    connection->max_background = connection->congestion_threshold = 256;
    // Listing a directory gives names alone, so each file costs a request of its own.
    connection->want &= ~(FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO);
    config->use_ino = 1;
    config->direct_io = static_cast<int>(numbers.at("uncached"));
    config->entry_timeout = config->attr_timeout = 60;
    return nullptr;
  };
  table.getattr = get_attributes;
  table.statfs = [](const char*, struct statvfs* status) {
    return ::fstatvfs(source, status) == 0 ? 0 : -errno;
  };
  table.readdir = list;
  table.open = [](const char* path, fuse_file_info* file) {
    round_trip(path);
    const int descriptor = ::openat(source, relative(path), O_RDONLY);
    file->fh = descriptor;
    return descriptor >= 0 ? 0 : -errno;
  };
  table.read = read_file;
  table.release = [](const char*, fuse_file_info* file) {
    return ::close(static_cast<int>(file->fh));
  };
  return table;
}

bool take_setting(const std::string& text) {
  const std::string name = text.substr(0, text.find('='));
  const std::string value = text.substr(text.find('=') + 1);
  if (name == "bad") {
    const off_t offset = std::stol(value);
    bad_ranges.emplace_back(offset, offset + std::stol(value.substr(value.find('+'))));
  }
  if (numbers.contains(name)) numbers[name] = std::stod(value);
  if (paths.contains(name)) paths[name] = value;
  return name == "bad" || numbers.contains(name) || paths.contains(name);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || !std::all_of(argv + 3, argv + argc, take_setting)) {
    static_cast<void>(std::fputs("usage: slow-fs SOURCE MOUNTPOINT [NAME=VALUE...]\n", stderr));
    return 2;
  }
  source = ::open(argv[1], O_RDONLY | O_DIRECTORY);
  log_file = ::open(paths.at("log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644);
  std::string options = "-oro,allow_other,max_threads=256,max_idle_threads=256";
  std::array<char*, 4> arguments{argv[0], argv[2], options.data(), nullptr};
  const fuse_operations table = operations();
  return source < 0 ? 2 : fuse_main(3, arguments.data(), &table, nullptr);
}
