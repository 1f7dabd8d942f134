// Caches the results of files with several hard links, so that each is read once. When full, it
// evicts the oldest entries, which its owner may keep in a LinkStore.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <utility>

#include "model/recipe.h"
#include "model/result_sink.h"

namespace dragon {

class LinkCache {
 public:
  struct Result {
    std::vector<ChunkRun> runs;
    std::optional<FileDigests> digests;  // Unset until the first link is read without error.
  };

  // A path's role: not cached, read to fill the entry, or waiting to copy the entry's result.
  enum class Part { none, fills, waits };

  struct Evicted {
    std::string key;  // From identity_key().
    FileIdentity identity;
    RecipePtr recipe;
    Result result;
  };

  explicit LinkCache(size_t bytes_max) : bytes_max_(bytes_max) {}

  bool empty() const { return entries_.empty(); }
  void resize(size_t bytes_max);

  // Paths are admitted, and later leave, in input order.
  Part admit(const File& file, const RecipePtr& recipe);
  // Valid for a path that fills or waits, until it leaves.
  Result& result(const File& file) { return entries_.at(identity_key(file)).result; }
  void leave(const File& file);
  // Fills the entry with a result that was evicted earlier.
  void restore(const File& file, Result result);
  std::vector<Evicted> take_evicted() { return std::exchange(evicted_, {}); }
  // While every entry is in use, small ones are admitted past the limit. The owner must then hold
  // back its input.
  size_t excess_bytes() const { return bytes_ - std::min(bytes_, bytes_max_); }

 private:
  using Key = std::string;  // From identity_key().

  struct Entry {
    FileIdentity identity;
    RecipePtr recipe;
    size_t bytes;
    u32 names_to_come;
    u32 names_present;
    std::list<Key>::iterator place;  // In `evictable_`, while no name is present.
    Result result;
    bool was_restored = false;
  };

  static size_t bytes_needed(const File& file, const Recipe& recipe, const Key& key);
  void make_room(size_t bytes);
  void forget(const Key& key);

  size_t bytes_max_;
  size_t bytes_ = 0;
  std::map<Key, Entry> entries_;
  std::list<Key> evictable_;
  std::vector<Evicted> evicted_;
};

}  // namespace dragon
