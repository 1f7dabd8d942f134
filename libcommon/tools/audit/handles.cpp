#include "tools/audit/handles.h"

#include <fmt/core.h>

#include "base/io_watchdog.h"
#include "tools/audit/damage.h"

namespace dragon::audit {

std::string Handles::of(const File& file) try {
  if (!is_trusted(file)) return "";
  const WatchedCall call(file.path);
  const size_t name_start = file.path.rfind('/') + 1;
  const std::string name = file.path.substr(name_start);
  const int parent =
      opener_.directory(std::string_view(file.path).substr(0, name_start), file.operand_bytes)
          .get();
  if (std::string handle = handle_at(parent, name); !handle.empty()) return handle;
  const std::optional<Timestamp> birth = birth_time_at(parent, name);
  return birth ? fmt::format("{}@{}.{}", file.identity.inode, birth->seconds, birth->nanoseconds)
               : "";
} catch (const InputError&) {
  return "";
}

i64 Handles::listed_stamp_of(const File& file) {
  FileIdentity identity = file.identity;
  if (!is_trusted(file)) identity.inode = 0;
  return FileStat::of(identity).stamp;
}

bool Handles::is_trusted(const File& file) {
  const DeviceInfo& device = devices_.device_of(file).info();
  return device.has_stable_inodes || device.file_system == "nfs" || device.file_system == "nfs4" ||
         device.file_system == "overlay";
}

}  // namespace dragon::audit
