#include "formats/device_view.h"

#include <fmt/core.h>
#include <sys/sysmacros.h>

#include "base/text.h"

namespace dragon {

std::vector<Json> devices_json(const std::vector<DeviceStats>& devices, unsigned readers) {
  std::vector<Json> list;
  for (const auto& [info, queue] : devices) {
    const bool spins = info.kind == DeviceKind::rotational;
    const bool was_queued = queue.bytes != 0;
    Json& device = list.emplace_back(Json::object());
    device.add("device", fmt::format("{}:{}", major(info.number), minor(info.number)));
    device.add("rotational", spins);
    device.add("readers", readers != 0 ? Json(readers) : spins ? Json(info.spindles) : Json());
    device.add("name", info.name)
        .add("file_system", info.file_system)
        .add("kind", name_of(info.kind));
    device.add("depth", was_queued ? Json(queue.depth) : Json());
    device.add("request_bytes", was_queued ? Json(queue.request_bytes) : Json());
    device.add("bytes", queue.bytes);
    device.add("bytes_per_second", was_queued ? Json(queue.bytes_per_second()) : Json());
  }
  return list;
}

std::string describe_device(const DeviceStats& device) {
  const auto& [info, queue] = device;
  std::string text =
      info.name + ": " + (info.file_system.empty() ? "block device" : info.file_system);
  if (info.kind != DeviceKind::unknown) text += fmt::format(", {}", name_of(info.kind));
  if (info.spindles > 1) text += fmt::format(", {} disks", info.spindles);
  if (queue.bytes == 0) return escape_controls(text + ", read from the page cache");
  return escape_controls(fmt::format("{}, depth {}, {} reads, {}/s", text, queue.depth,
                                     format_size(queue.request_bytes),
                                     format_bytes(queue.bytes_per_second())));
}

}  // namespace dragon
