#include "tools/diff/content_comparison.h"

#include <algorithm>

namespace dragon::diff {

ContentComparison::ContentComparison(PathResult& result, u64 chunk_bytes,
                                     const BothSides<Side*>& sides, const NextRead& next_read)
    : chunk_bytes_(chunk_bytes), sides_(sides), listed_(result.being_read.value()) {
  const u64 size = std::max(listed_[kOld].size, listed_[kNew].size);
  const auto take_digest = [&](Cursor& cursor) {
    return std::string_view(cursor.read.digests)
        .substr(std::exchange(cursor.used, cursor.used + kDigestBytes), kDigestBytes);
  };
  u64 offset = 0;
  for (; offset < size && refill(kOld, next_read) && refill(kNew, next_read);
       offset += chunk_bytes) {
    if (take_digest(cursors_[kOld]) != take_digest(cursors_[kNew]))
      add_difference(offset, std::min(offset + chunk_bytes, size));
  }
  for (const size_t side : {kOld, kNew}) {
    while (refill(side, next_read)) cursors_.at(side).used = cursors_.at(side).read.digests.size();
  }
  if (const u64 shorter = std::min(listed_[kOld].size, listed_[kNew].size);
      shorter != size && offset >= shorter && offset < size)
    add_difference(offset, size);
  conclude(result);
}

// Returns whether the side has another digest of this file.
bool ContentComparison::refill(size_t side, const NextRead& next_read) {
  Cursor& cursor = cursors_.at(side);
  while (cursor.used == cursor.read.digests.size() && !cursor.read.is_last) {
    cursor.read = next_read(side);
    cursor.used = 0;
    cursor.chunks += cursor.read.digests.size() / kDigestBytes;
  }
  return cursor.used != cursor.read.digests.size();
}

void ContentComparison::add_difference(u64 begin, u64 end) {
  if (last_range_ && last_range_->end == begin) {
    last_range_->end = end;
    return;
  }
  if (last_range_ && !earlier_ranges_)
    earlier_ranges_ = std::make_unique<SpillQueue<ByteRange>>(kMiB);
  if (last_range_) earlier_ranges_->push(*last_range_, 0);
  last_range_ = {begin, end};
}

void ContentComparison::for_each_range(const std::function<void(ByteRange)>& use) {
  const std::unique_ptr<SpillQueue<ByteRange>> earlier = std::move(earlier_ranges_);
  const std::optional<ByteRange> last = std::exchange(last_range_, {});
  while (earlier && !earlier->empty()) use(earlier->pop());
  if (last) use(*last);
}

// Unreadable bytes are hashed as zeros, so the digests of their chunks prove nothing.
void ContentComparison::leave_out_unreadable_chunks() {
  const u64 shorter = std::min(listed_[kOld].size, listed_[kNew].size);
  for_each_range([&](ByteRange range) {
    for (u64 begin = range.begin; begin < range.end;) {
      const ByteRange chunk{
          begin, begin < shorter ? std::min(begin + chunk_bytes_, range.end) : range.end};
      if (begin >= shorter || std::ranges::none_of(cursors_, [&](const Cursor& cursor) {
            return cursor.read.unreadable.overlaps(chunk);
          }))
        add_difference(chunk.begin, chunk.end);
      begin = chunk.end;
    }
  });
}

void ContentComparison::conclude(PathResult& result) {
  bool are_digests_valid = true;
  for (const size_t side : {kOld, kNew}) {
    const FileRead& read = cursors_.at(side).read;
    const FileIdentity& listed = listed_.at(side);
    const bool has_changed =
        read.identity.size != listed.size || read.identity.modified != listed.modified;
    if (!read.error.empty() || has_changed) {
      result.add_unreadable(side, !read.error.empty() ? read.error : "changed after it was listed");
      result.needs_copy |= has_changed;
      is_complete_ = false;
      are_digests_valid &= !has_changed && !read.unreadable.empty();
    } else if (cursors_.at(side).chunks != divide_up(listed.size, chunk_bytes_)) {
      sides_.at(side)->refuse("a file has too few digests, or too many");
    }
    are_identities_unchanged_ &= read.identity.changed == listed.changed;
  }
  if (!are_digests_valid) for_each_range([](ByteRange /*range*/) {});
  if (!is_complete_) leave_out_unreadable_chunks();
  if (last_range_) result.add({Class::content});
}

}  // namespace dragon::diff
