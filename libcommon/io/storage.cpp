#include "io/storage.h"

#include <algorithm>

#include "io/device_detection.h"

namespace dragon {
namespace {

// How soon a server notices a file system that was mounted under an export.
constexpr std::chrono::seconds kMountTableLifetime{1};

}  // namespace

Storage::Storage(Root root, const StorageSettings& settings)
    : root_(std::move(root)),
      settings_(settings),
      real_root_(settings.relocated ? root_.real_path(".").value_or("") : "") {}

Device& Storage::device_of(const File& file) {
  std::unique_lock lock(mutex_);
  // The listed device number is from another machine, and stat() might hang. So go by the path.
  if (settings_.relocated) {
    if (Clock::now() >= mounts_expiry_) {
      mounts_ = MountTable::read();
      mounts_expiry_ = Clock::now() + kMountTableLifetime;
    }
    const Mount* const mount = mounts_.containing(root_.joined(real_root_, file.path));
    return find_or_add(mount != nullptr ? mount->device : 0, mount);
  }

  const u64 number = file.identity.device;
  if (const auto known = by_number_.find(number); known != by_number_.end()) return *known->second;
  lock.unlock();
  const MountTable mounts = MountTable::read();
  const Mount* mount = nullptr;
  if (file.kind != FileKind::block_device) {
    mount = mounts.with_device(number);
    if (mount == nullptr) mount = mounts.containing(root_.real_path(file.path).value_or(""));
  }
  lock.lock();
  return find_or_add(number, mount);
}

Device& Storage::find_or_add(u64 number, const Mount* mount) {
  Device*& device = by_number_[number];
  if (device != nullptr) return *device;
  DeviceInfo info = detect_device(number, mount);
  const std::string key = info.key;
  const bool is_cached = may_use_cache(info);
  device = &devices_.try_emplace(key, std::move(info), settings_.readers, settings_.rate, is_cached)
                .first->second;
  return *device;
}

bool Storage::may_use_cache(const DeviceInfo& device) const {
  return device.is_local && settings_.rate == 0 && !settings_.is_direct;
}

std::vector<DeviceInfo> Storage::devices() const {
  const std::lock_guard lock(mutex_);
  std::vector<DeviceInfo> found;
  found.reserve(devices_.size());
  for (const auto& [key, device] : devices_) found.push_back(device.info());
  return found;
}

bool Storage::is_being_read() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(devices_,
                             [](const auto& entry) { return entry.second.is_being_read(); });
}

void Storage::stop_throttling() {
  const std::lock_guard lock(mutex_);
  for (auto& [key, device] : devices_) device.stop_throttling();
}

Device& DeviceFinder::device_of(const File& file) {
  const std::string_view directory = std::string_view(file.path).substr(
      0, storage_.settings().relocated ? file.path.rfind('/') + 1 : 0);
  if (device_ == nullptr || file.identity.device != number_ || directory != directory_) {
    device_ = &storage_.device_of(file);
    number_ = file.identity.device;
    directory_ = directory;
  }
  return *device_;
}

}  // namespace dragon
