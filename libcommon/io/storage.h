// Reads input files by path. A Storage is shared by all threads; each thread that reads has a
// Reader of its own. A file that cannot be read, or that changes, throws InputError.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "base/buffer.h"
#include "base/limits.h"
#include "base/units.h"
#include "io/disk.h"
#include "io/holes.h"
#include "io/mapping.h"
#include "io/paths.h"
#include "model/task.h"

namespace dragon {

// The size of a read with O_DIRECT.
constexpr size_t kDirectReadBytes = 2 * kMiB;

struct StorageSettings {
  // Concurrent readers per disk. 0 means one for a spinning disk, and otherwise no limit.
  unsigned readers = 0;
  // The files were listed somewhere else, so only their sizes and modification times can match.
  bool relocated = false;
  // The paths come from a peer, so nothing is opened before it is known to be a regular file.
  bool has_untrusted_paths = false;
  // Bytes a second from each disk. 0 for no limit.
  u64 rate = 0;
  // Whether reads bypass the page cache, neither taking from it nor adding to it.
  bool is_direct = false;
};

class Storage {
 public:
  struct DiskSummary {
    u64 device;
    bool rotational;
    unsigned readers_max;
  };

  Storage(Root root, const StorageSettings& settings)
      : root_(std::move(root)), settings_(settings) {}

  const Root& root() const { return root_; }
  const StorageSettings& settings() const { return settings_; }
  Disk& disk(u64 device);
  std::vector<DiskSummary> disks() const;

  // Waits until the rate allows `bytes` more bytes from the disk.
  void throttle(const Disk& disk, size_t bytes);
  // Ends all such waits, so that the workers can stop.
  void stop_throttling();

  // Whether some thread is opening a file, reading one, or waiting to.
  bool is_being_read() const { return active_readers_.load(std::memory_order_relaxed) != 0; }

 private:
  friend class Reader;

  Root root_;
  StorageSettings settings_;
  mutable std::mutex mutex_;
  std::map<u64, Disk> disks_;
  std::map<const Disk*, Clock::time_point> next_read_time_;
  std::condition_variable throttling_stopped_;
  bool is_throttling_ = true;
  std::atomic<unsigned> active_readers_ = 0;
};

// Made and used by one Reader.
class OpenFile {
 public:
  // Null unless Reader::try_mapping() has succeeded.
  Mapping* mapping() const { return mapping_.get(); }

 private:
  friend class Reader;

  const File* listed_ = nullptr;
  Descriptor descriptor_;
  FileIdentity identity_;
  Disk* disk_ = nullptr;
  u64 order_ = 0;
  std::optional<Holes> holes_;
  std::unique_ptr<Mapping> mapping_;
  // O_DIRECT has no kernel readahead, so `ahead_` buffers aligned data from `ahead_offset_` on.
  bool is_direct_ = false;
  u64 wanted_end_ = 0;
  SharedBytes ahead_;
  u64 ahead_offset_ = 0;
};

class Reader {
 public:
  explicit Reader(Storage& storage) : storage_(storage), opener_(storage.root()) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { release_read_slot(); }

  // To be called before each of a task's spans is opened. While data is coming from the disk, it
  // asks for many small files at once, so that one thread can keep the disk's queue full.
  void prefetch(const Task& task, const Span& next);
  // `order` ranks the file for the disk's read slots. Nothing past `end` will be read. `file` must
  // outlive the result. With `reads_holes`, SEEK_DATA is not trusted and holes are read like data.
  OpenFile open(const File& file, u64 order, u64 end = kUnlimited, bool reads_holes = false);
  // Fills `buffer`. Offsets must not decrease.
  void read(OpenFile& file, u64 offset, std::span<u8> buffer);
  // Maps the range instead, if it seems to be in the page cache.
  void try_mapping(OpenFile& file, u64 offset, u64 end) const;
  // Throws if the file has changed, so no data read from it is valid until this returns. Mapped
  // data must be hashed before the call.
  static void close(OpenFile file);

  // While it holds a read slot, a reader should read one file at a time.
  bool has_read_slot() const { return slot_disk_ != nullptr; }
  // To be called after each task, and before any wait.
  void release_read_slot();
  // Call before a long wait. Closes the cached directory, which may be moved or unmounted.
  void rest() { opener_.forget_directory(); }

 private:
  bool had_disk_reads();
  Disk& disk_of(u64 device);
  void acquire_read_slot(Disk& disk, u64 order);
  void read_data(OpenFile& file, u64 offset, std::span<u8> buffer);
  void read_directly(OpenFile& file, u64 offset, std::span<u8> buffer);
  static void require_unchanged(const OpenFile& file);
  static void require_unchanged(const OpenFile& file, const struct stat& status);

  Storage& storage_;
  Opener opener_;
  BufferPool direct_buffers_{kDirectReadBytes};
  u64 last_device_ = 0;
  Disk* last_disk_ = nullptr;
  Disk* slot_disk_ = nullptr;
  bool missed_cache_ = false;
  i64 blocks_fetched_ = 0;
};

}  // namespace dragon
