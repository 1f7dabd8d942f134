// Finds the storage device beneath a file system, from its mount and from sysfs.
#pragma once

#include "io/mounts.h"
#include "model/device_info.h"

namespace dragon {

// `number` is a file's st_dev, or a block device's st_rdev. `mount` is null if there is none.
DeviceInfo detect_device(u64 number, const Mount* mount, const std::string& sysfs = "/sys");

}  // namespace dragon
