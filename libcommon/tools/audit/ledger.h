// What dragon-audit knows of each file of a tree. Belongs to one thread.
#pragma once

#include <array>
#include <functional>

#include "base/limits.h"
#include "engine/journal.h"
#include "model/recipe.h"

namespace dragon::audit {

// The progress through smaller files is not journaled: they are quickly read again.
constexpr u64 kJournaledFileBytesMin = 2 * kMiB;

// The numeric values are stored in the database, and must not change.
enum class FileStatus : u8 { ok, added, modified, moved, missing, unreadable, corrupt };

constexpr std::array<std::string_view, 7> kStatusNames{"OK",      "NEW",        "MODIFIED", "MOVED",
                                                       "MISSING", "UNREADABLE", "CORRUPT"};

// A file's content, as it was when it was found good.
struct Content {
  u64 size = 0;
  Timestamp modified;
  std::string digest;  // Empty until it has been read.
  std::string ranges;  // The CRC-64 of each range, concatenated.
};

struct Entry {
  std::string path;  // Beneath the root.
  Content good;
  // In milliseconds since 1970: the start of the last run that read the whole file, or that first
  // saw it. If the file was written during that run, its mtime instead.
  i64 verified = 0;
  i64 recorded = 0;  // Likewise, of the run that stored `good`.
  // A finding stays until the file is restored or accepted.
  FileStatus finding = FileStatus::ok;
  std::string detail{};
  // CORRUPT if the file has been corrupt at any time since it was last good. Otherwise MISSING or
  // UNREADABLE, whichever came first.
  FileStatus unresolved_finding = FileStatus::ok;
  i64 stamp = 0;  // See FileStat. From when the file was last read, or 0 if it is absent.
};

class Ledger {
 public:
  // `algorithm` is for a new ledger; an old one must agree with it, if it is given.
  Ledger(const std::string& path, const std::optional<DigestSpec>& algorithm, bool may_create);

  Database& database() { return database_; }
  Journal& journal() { return journal_; }
  // The digest of the whole file, and the CRC-64 of each range.
  const RecipePtr& recipe() const { return recipe_; }

  std::optional<Entry> find(const std::string& path);
  Entry at(const std::string& path);
  // A missing file that had this content. One with the same time is preferred.
  std::optional<Entry> find_missing(const Content& content);
  bool has_missing();
  void put(const Entry& entry);
  void erase(const std::string& path);
  // Clears the digests stored by the run that started at `time`.
  void discard_digests_recorded_at(i64 time);

  // Records that the run started at `time` found an unchanged file whose mtime moved by `shift`.
  void note_zone_shift(std::chrono::seconds shift, i64 time);
  // Whether a run that started after `time` has recorded this shift.
  bool has_zone_shift_after(std::chrono::seconds shift, i64 time);

  // Up to 256 entries after `path`, in byte order, without their ranges. The ledger may be changed
  // between calls.
  std::vector<Entry> entries_after(const std::string& path);
  void for_each(const std::function<void(const Entry&)>& use);

 private:
  Database database_;
  Journal journal_;
  RecipePtr recipe_;
};

}  // namespace dragon::audit
