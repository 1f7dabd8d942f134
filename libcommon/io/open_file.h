// An input file that is open for reading at any offset, by any number of threads at once. A file
// that cannot be read, or that is not as it was listed, throws InputError.
#pragma once

#include <atomic>

#include "io/storage.h"

namespace dragon {

// Reads with O_DIRECT start and end at multiples of this, in the file and in memory.
constexpr size_t kDirectAlignment = 4 * kKiB;

class OpenFile {
 public:
  // `file` must outlive it. With `reads_holes`, SEEK_DATA is not trusted and holes are read too.
  OpenFile(const File& file, Opener& opener, const StorageSettings& settings,
           const DeviceInfo& device, bool reads_holes);

  // Uses O_DIRECT if most of the range is not cached, which saves a copy. Call it before any read.
  void bypass_cache_if_cold(ByteRange range);

  // Reads `bytes` bytes to the start of `room`. A direct read needs no copy if the offset and the
  // room are aligned.
  //
  // If the medium is damaged, the error's `ranges` say where. Those bytes are then zeros in `room`,
  // and the others are valid.
  //
  // Returns how many of the bytes it had to read, which leaves out a hole at their start.
  size_t read(u64 offset, size_t bytes, std::span<u8> room);

  enum class Cached { yes, no, unknown };
  // Fills `buffer` if that needs no waiting. `unknown` means that the file system cannot tell.
  Cached read_if_cached(u64 offset, std::span<u8> buffer);

  // Throws if the file has changed. No data from it is valid until this has returned.
  void verify() const;

  // Whether limits::kFailedReadsMax is reached, so that no more of it should be read.
  bool has_failed_too_often() const;
  bool may_have_holes() const { return skips_holes_; }
  const Descriptor& descriptor() const { return descriptor_; }

 private:
  void open(Opener& opener, bool is_direct, bool keeps_access_time);
  void bypass_cache(const DeviceInfo& device);
  void evict(ByteRange range) const;
  void require_unchanged(const struct stat& status) const;
  size_t zero_leading_hole(u64 offset, std::span<u8> buffer) const;
  // These return 0 or an errno value, and advance `offset` past what they have read.
  int read_buffered(u64& offset, std::span<u8> buffer, int flags) const;
  int read_direct(const Descriptor& file, u64& offset, size_t bytes, std::span<u8> room) const;
  InputError find_damage(u64 offset, std::span<u8> buffer, int error_number);

  const File& listed_;
  FileIdentity identity_;
  Descriptor descriptor_;
  bool skips_holes_ = false;
  bool must_bypass_cache_ = false;
  bool checks_extents_ = false;
  std::atomic<bool> is_direct_ = false;
  std::atomic<unsigned> failed_reads_ = 0;
};

}  // namespace dragon
