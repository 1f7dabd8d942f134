// The place from which a tool's input files are read: the directory that their paths start from,
// the options for reading them, and the devices that they are on. Any thread may use it.
#pragma once

#include <map>
#include <mutex>

#include "io/device.h"
#include "io/mounts.h"
#include "io/paths.h"

namespace dragon {

struct StorageSettings {
  // The reads in flight on each device. 0 to choose by measurement.
  unsigned readers = 0;
  // The files were listed somewhere else, so only their sizes and modification times can match.
  bool relocated = false;
  // The paths come from a peer, so nothing is opened before it is known to be a regular file.
  bool has_untrusted_paths = false;
  // Bytes a second from each device. 0 for no limit.
  u64 rate = 0;
  // Whether reads bypass the page cache, neither taking from it nor adding to it.
  bool is_direct = false;
  // Whether reads leave access times alone, where that is allowed. Direct reads always do.
  bool keeps_access_times = false;
};

class Storage {
 public:
  Storage(Root root, const StorageSettings& settings);

  const Root& root() const { return root_; }
  const StorageSettings& settings() const { return settings_; }

  // The device lives as long as the Storage. For a relocated file, or once a file with the same
  // st_dev has been looked up, this does not touch the file's file system.
  Device& device_of(const File& file);
  // Whether workers may ever read the device's files from the page cache.
  bool may_use_cache(const DeviceInfo& device) const;
  std::vector<DeviceInfo> devices() const;

  bool is_being_read() const;
  // See Device::stop_throttling().
  void stop_throttling();

 private:
  Device& find_or_add(u64 number, const Mount* mount);

  Root root_;
  StorageSettings settings_;
  std::string real_root_;  // Only if the files are relocated.

  mutable std::mutex mutex_;  // Guards the rest.
  MountTable mounts_;
  Clock::time_point mounts_expiry_;
  std::map<std::string, Device> devices_;  // By DeviceInfo::key.
  std::map<u64, Device*> by_number_;
};

// Saves the lookup for consecutive files of one file system. Belongs to one thread.
class DeviceFinder {
 public:
  explicit DeviceFinder(Storage& storage) : storage_(storage) {}

  Device& device_of(const File& file);

 private:
  Storage& storage_;
  Device* device_ = nullptr;
  u64 number_ = 0;
  std::string directory_;  // Only for relocated files.
};

}  // namespace dragon
