// Reads files on a thread that needs their bytes itself, such as a hashing thread. With
// ReadMode::cached, it waits for a device only rarely: it throws `not_cached` instead, and the
// Loader takes over. Failures throw InputError. Belongs to one thread.
#pragma once

#include "base/machine.h"
#include "io/mapping.h"
#include "io/open_file.h"

namespace dragon {

class Reader {
 public:
  class Handle {
   public:
    // Null unless try_mapping() has succeeded.
    Mapping* mapping() const { return mapping_.get(); }

   private:
    friend class Reader;

    const File* listed_ = nullptr;
    Device* device_ = nullptr;
    bool may_wait_ = false;
    std::unique_ptr<OpenFile> file_;
    std::unique_ptr<Mapping> mapping_;
  };

  explicit Reader(Storage& storage)
      : settings_(storage.settings()), devices_(storage), opener_(storage.root()) {}

  // `file` must outlive the result. For `reads_holes`, see OpenFile.
  Handle open(const File& file, ReadMode mode, bool reads_holes = false);
  // Fills `buffer`.
  void read(Handle& handle, u64 offset, std::span<u8> buffer);
  // Maps the range instead, if it seems to be in the page cache.
  void try_mapping(Handle& handle, u64 offset, u64 end);
  // Throws if the file has changed, so no data read from it is valid until this returns. Mapped
  // data must be hashed before the call.
  static void close(Handle handle);

  // Call before a long wait. Closes the cached directory, which may be moved or unmounted.
  void rest() { opener_.forget_directory(); }

 private:
  void note_hits(unsigned count);
  bool has_read_from_disk();

  const StorageSettings& settings_;
  DeviceFinder devices_;
  Opener opener_;
  const Device* last_device_ = nullptr;
  unsigned saved_hits_ = 0;  // On that device.
  ThreadUsage usage_ = ThreadUsage::now();
};

}  // namespace dragon
