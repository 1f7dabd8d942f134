// The record of each repair: all that it takes to finish it after a crash, or to undo it. It is
// committed before the first write to the file. Belongs to the database's thread.
#pragma once

#include "io/node.h"
#include "tools/audit/ledger.h"

namespace dragon::audit {

// What a write changes, apart from the content and the change time.
struct Attributes {
  u32 mode = 0;
  Timestamp accessed{};
  Timestamp modified{};
  std::vector<Xattr> xattrs{};
};

// It lies within one of the ledger's ranges. Either string is the shorter where its version of the
// file ends. Where the old bytes could not be read, both have the new ones.
struct Patch {
  u64 offset = 0;
  std::string old_bytes;
  std::string new_bytes;
};

struct RepairRecord {
  // The numeric values are stored in the database, and must not change.
  enum class Stage : u8 { writing, done, undoing };

  i64 id = 0;
  Stage stage = Stage::writing;
  std::string handle{};  // See Handles.
  u64 old_size = 0;
  u64 new_size = 0;
  std::string new_digest{};
  u64 block_bytes = 0;  // The patches are whole blocks of this size, but for the file's end.
  bool had_unreadable_bytes = false;
  Attributes attributes{};
};

class RepairLog {
 public:
  explicit RepairLog(Database& database) : database_(database) {}

  i64 unused_id();
  void put(const RepairRecord& record);
  // Nullopt if it has none, or if another file has since taken its place.
  std::optional<RepairRecord> repair_of(const Entry& entry);
  std::optional<RepairRecord> unfinished_repair_of(const Entry& entry);
  bool has_unfinished();
  // Deletes the records to which no entry refers.
  void erase_unused();

  void add(i64 id, const Patch& patch);
  // Those that start in the range, in order.
  void for_each_patch(i64 id, ByteRange range, const std::function<void(const Patch&)>& visit);

 private:
  Database& database_;
};

}  // namespace dragon::audit
