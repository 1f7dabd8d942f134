// Compares the digests of one pair of files, as they come from the two sides. Belongs to one
// thread.
#pragma once

#include "io/spill_queue.h"
#include "tools/diff/finding.h"
#include "tools/diff/side.h"

namespace dragon::diff {

class ContentComparison {
 public:
  using NextRead = std::function<FileRead(size_t side)>;

  // Takes all of the file's digests from both sides, and adds what it finds to `result`. The sides
  // are only used to refuse their answers.
  ContentComparison(PathResult& result, u64 chunk_bytes, const BothSides<Side*>& sides,
                    const NextRead& next_read);

  // Whether both files were read to their ends, and were as they had been listed.
  bool is_complete() const { return is_complete_; }
  // Whether even their change times were. If not, the match is not one of the listed identities.
  bool are_identities_unchanged() const { return are_identities_unchanged_; }

  // The ranges that differ, in order and merged where adjacent. Call it at most once.
  void for_each_range(const std::function<void(ByteRange)>& use);

 private:
  // The digests that have come from one side, and have not been compared yet.
  struct Cursor {
    FileRead read;
    size_t used = 0;
    u64 chunks = 0;  // In all the messages so far.
  };

  bool refill(size_t side, const NextRead& next_read);
  void add_difference(u64 begin, u64 end);
  void leave_out_unreadable_chunks();
  void conclude(PathResult& result);

  u64 chunk_bytes_;
  const BothSides<Side*>& sides_;
  BothSides<FileIdentity> listed_;
  BothSides<Cursor> cursors_;
  std::unique_ptr<SpillQueue<ByteRange>> earlier_ranges_;  // Made when there is a second range.
  std::optional<ByteRange> last_range_;
  bool is_complete_ = true;
  bool are_identities_unchanged_ = true;
};

}  // namespace dragon::diff
