// Asks the kernel to share one range. No other code of dragon-dedup changes anything, and the
// kernel does so only if the bytes are equal. Any number of threads may use it at once.
#pragma once

#include <mutex>

#include "io/file_systems.h"
#include "io/storage.h"
#include "tools/dedup/match.h"

namespace dragon::dedup {

// Some kernels share no more in one call. It also bounds how long the two files are locked.
constexpr u64 kCallBytesMax = 16 * kMiB;

struct Sharing {
  enum class End : u8 {
    done,
    source_failed,       // With `error`, which may say that it has changed.
    destination_failed,  // Likewise.
    refused,             // The call failed with `error`.
    differs,             // Neither file seems to have changed, but their bytes are not equal.
    no_effect,           // The call succeeded, but the extent map is as it was.
  };

  Match match;
  File destination;
  File source;

  End end = End::done;
  InputError error{};
  // What the destination has given up, by its extent maps from before and after each call.
  std::vector<DiskExtent> released{};
};

class RangeSharer {
 public:
  RangeSharer(Storage& storage, const FileSystem& file_system)
      : storage_(storage), block_bytes_(file_system.block_bytes) {}

  // Fills in the result. The match must be no longer than kCallBytesMax.
  void share(Sharing& sharing);

 private:
  Storage& storage_;
  u64 block_bytes_;
  // Held while shared blocks are released, so that their last user finds them unshared.
  std::mutex shared_blocks_mutex_;
};

}  // namespace dragon::dedup
