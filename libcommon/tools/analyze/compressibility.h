// What compression would save on the unique data. It remembers where to find the chunks with the
// lowest keys, which are a fair sample of the distinct ones, and reads them again at the end.
// It belongs to one thread.
#pragma once

#include <map>

#include "base/log.h"
#include "io/storage.h"
#include "tools/analyze/findings.h"
#include "tools/analyze/index.h"

namespace dragon::analyze {

class Compressibility {
 public:
  struct ChunkLocation {
    FilePtr file;
    u64 offset;
    u32 length;
    u32 bytes;  // The length without holes.
  };

  bool wants(const Key& key) const {
    return key.high < key_threshold_ && !locations_.contains(key);
  }
  void add(const Key& key, ChunkLocation location);

  // Reads chunks until the standard error is low enough. Nullopt if none can be read again.
  std::optional<Compression> measure(Storage& storage, unsigned threads, Log& log) const;

 private:
  std::map<Key, ChunkLocation> locations_;
  u64 key_threshold_ = kUnlimited;
};

}  // namespace dragon::analyze
