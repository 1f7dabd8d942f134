// What was detected of each storage device, and how it was read: for --stats, the live view and
// dragon-bench.
#pragma once

#include "formats/json.h"
#include "model/device_info.h"

namespace dragon {

// `readers` is --readers, or 0.
std::vector<Json> devices_json(const std::vector<DeviceStats>& devices, unsigned readers);

// Such as `sda: ext4, rotational, depth 1, 1M reads, 143 MiB/s`. Control characters are escaped.
std::string describe_device(const DeviceStats& device);

}  // namespace dragon
