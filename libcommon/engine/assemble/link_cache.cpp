#include "engine/assemble/link_cache.h"

#include "base/limits.h"

namespace dragon {

LinkCache::Part LinkCache::admit(const File& file, const RecipePtr& recipe) {
  if (file.links < 2 || file.kind != FileKind::regular) return Part::none;

  const Key key = identity_key(file);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    Entry& entry = found->second;
    if (entry.identity != file.identity || entry.recipe != recipe) return Part::none;
    if (entry.names_present++ == 0) evictable_.erase(entry.place);
    if (entry.names_to_come != 0) --entry.names_to_come;
    return Part::waits;
  }

  const size_t bytes = bytes_needed(file, *recipe, key);
  if (bytes > bytes_max_) return Part::none;
  make_room(bytes);
  constexpr size_t kSmallEntryBytes = 16 * kKiB;
  if (bytes_ + bytes > bytes_max_ && bytes > kSmallEntryBytes) return Part::none;
  bytes_ += bytes;
  entries_.emplace(key, Entry{file.identity, recipe, bytes, file.links - 1, 1, {}, {}});
  return Part::fills;
}

void LinkCache::resize(size_t bytes_max) {
  if (bytes_max < std::exchange(bytes_max_, bytes_max)) make_room(0);
}

void LinkCache::make_room(size_t bytes) {
  for (; bytes_ + bytes > bytes_max_ && !evictable_.empty(); evictable_.pop_front()) {
    Entry& oldest = entries_.at(evictable_.front());
    if (!oldest.was_restored)
      evicted_.push_back(
          {evictable_.front(), oldest.identity, oldest.recipe, std::move(oldest.result)});
    forget(evictable_.front());
  }
}

void LinkCache::restore(const File& file, Result result) {
  Entry& entry = entries_.at(identity_key(file));
  entry.result = std::move(result);
  entry.was_restored = true;
}

void LinkCache::leave(const File& file) {
  const Key key = identity_key(file);
  Entry& entry = entries_.at(key);
  if (--entry.names_present != 0) return;
  if (entry.names_to_come == 0 || !entry.result.digests) {
    forget(key);
  } else {
    entry.place = evictable_.insert(evictable_.end(), key);
  }
}

size_t LinkCache::bytes_needed(const File& file, const Recipe& recipe, const Key& key) {
  constexpr size_t kNodeBytes = 128;  // In the map and in the list, which each have the key.
  size_t bytes = sizeof(Entry) + kNodeBytes + 2 * key.size();
  for (const DigestSpec& spec : recipe.specs) {
    bytes += sizeof(Digest);
    if (!spec.lists_chunks()) continue;
    bytes += sizeof(ChunkRun) +
             (file.identity.size / spec.bytes + 1) * (spec.info().digest_bytes + sizeof(u32));
  }
  return bytes;
}

void LinkCache::forget(const Key& key) { bytes_ -= entries_.extract(key).mapped().bytes; }

}  // namespace dragon
