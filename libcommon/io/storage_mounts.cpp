#include "io/storage_mounts.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <filesystem>

namespace dragon {
namespace {

bool is_storage(const Mount& mount) {
  // These have no block device's number.
  constexpr std::array kTypes{"btrfs", "bcachefs", "zfs",    "fuse", "nfs",    "cifs",    "smb",
                              "ceph",  "lustre",   "beegfs", "gpfs", "wekafs", "virtiofs"};
  return major(mount.device) != 0 || std::ranges::any_of(kTypes, [&](const char* type) {
           return mount.type.starts_with(type);
         });
}

}  // namespace

StorageMounts::StorageMounts(const MountTable& table, const std::string& directory) {
  std::map<std::string, Mount> all;
  for (const Mount& mount : table.all()) {
    if (mount.point != "/" && is_storage(mount)) all[mount.point + '/'] = mount;
  }
  for (auto entry = all.begin(); entry != all.end(); ++entry) {
    const auto& [prefix, mount] = *entry;
    if (std::next(entry) != all.end() && std::next(entry)->first.starts_with(prefix)) continue;
    by_prefix_.emplace(prefix, mount);
    if (!(directory + '/').starts_with(prefix)) {
      const std::string relative = std::filesystem::path(mount.point).lexically_relative(directory);
      if (!relative.empty()) by_prefix_.emplace(relative + '/', mount);
    }
  }
}

// No prefix starts with another, so only the last one that is not greater than the path can match.
const Mount* StorageMounts::containing(std::string_view path) const {
  while (path.starts_with("./")) path.remove_prefix(2);
  const std::string with_slash = std::string(path) + '/';
  auto entry = by_prefix_.upper_bound(with_slash);
  return entry != by_prefix_.begin() && with_slash.starts_with((--entry)->first) ? &entry->second
                                                                                 : nullptr;
}

std::vector<const Mount*> StorageMounts::beneath(const std::string& directory) const {
  const std::string prefix = directory.ends_with('/') ? directory : directory + '/';
  std::vector<const Mount*> mounts;
  for (auto entry = by_prefix_.upper_bound(prefix);
       entry != by_prefix_.end() && entry->first.starts_with(prefix); ++entry)
    mounts.push_back(&entry->second);
  return mounts;
}

}  // namespace dragon
