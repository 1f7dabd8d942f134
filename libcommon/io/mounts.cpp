#include "io/mounts.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <sstream>

#include "base/text.h"

namespace dragon {
namespace {

// The kernel writes a space, a tab, a newline or a backslash as a backslash and three octal digits.
std::string without_octal_escapes(std::string text) {
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos && at + 4 <= text.size();
       ++at) {
    const char* const end = text.data() + at + 4;
    if (u8 byte = 0; std::from_chars(end - 3, end, byte, 8).ptr == end)
      text.replace(at, 4, 1, static_cast<char>(byte));
  }
  return text;
}

}  // namespace

// A line is `ID PARENT MAJOR:MINOR ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS`.
MountTable MountTable::read(const std::string& mountinfo) {
  MountTable table;
  std::ifstream file(mountinfo);
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string skipped;
    unsigned major_number = 0;
    unsigned minor_number = 0;
    char colon = 0;
    Mount mount;
    fields >> skipped >> skipped >> major_number >> colon >> minor_number >> skipped >> mount.point;
    while (fields && skipped != "-") fields >> skipped;
    if (!(fields >> mount.type >> mount.source)) continue;
    table.mounts_.push_back({makedev(major_number, minor_number),
                             without_octal_escapes(mount.point), mount.type,
                             without_octal_escapes(mount.source)});
  }
  return table;
}

const Mount* MountTable::with_device(u64 device) const {
  const auto found = std::ranges::find(mounts_, device, &Mount::device);
  return found != mounts_.end() ? &*found : nullptr;
}

const Mount* MountTable::containing(const std::string& path) const {
  const Mount* best = nullptr;
  for (const Mount& mount : mounts_) {
    const bool contains =
        mount.point == "/" || mount.point == path || is_beneath(path, mount.point);
    if (contains && (best == nullptr || mount.point.size() >= best->point.size())) best = &mount;
  }
  return best;
}

}  // namespace dragon
