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

// The values are stored.
enum class FileStatus : u8 { ok, added, modified, moved, missing, unreadable, corrupt };

constexpr std::array<std::string_view, 7> kStatusNames{"OK",      "NEW",        "MODIFIED", "MOVED",
                                                       "MISSING", "UNREADABLE", "CORRUPT"};

// A file's content, as it was when it was found good.
struct Content {
  u64 size = 0;
  Timestamp modified;
  std::string digest;  // Empty until it has been read.
  std::string ranges;  // The checks of its ranges, end to end.
};

struct Entry {
  std::string path;  // Beneath the root.
  Content good;
  // In milliseconds since 1970: the start of the last run that read it through, or that first saw
  // it. If it was written during that run, then the time of that.
  i64 verified = 0;
  i64 recorded = 0;  // Likewise, of the run that stored `good`.
  // A finding stays until the file is restored or accepted.
  FileStatus finding = FileStatus::ok;
  std::string detail{};
  // CORRUPT if it has been that since it was last good, whatever it has been afterwards. Otherwise
  // MISSING or UNREADABLE, whichever it has been first.
  FileStatus unresolved_finding = FileStatus::ok;
  i64 stamp = 0;  // See FileStat. From when the file was last read, or 0 if it is absent.
};

class Ledger {
 public:
  // `algorithm` is for a new ledger; an old one must agree with it, if it is given.
  Ledger(const std::string& path, const std::optional<DigestSpec>& algorithm, bool may_create);

  Database& database() { return database_; }
  Journal& journal() { return journal_; }
  // The digest of the whole file, and the checks of its ranges.
  const RecipePtr& recipe() const { return recipe_; }

  std::optional<Entry> find(const std::string& path);
  Entry at(const std::string& path);
  // A missing file that had this content. One with the same time is preferred.
  std::optional<Entry> find_missing(const Content& content);
  void put(const Entry& entry);
  void erase(const std::string& path);
  // Takes back what the run that started then has recorded.
  void discard_digests_recorded_at(i64 time);

  // The run that started at `time` has found an unchanged file whose time moved by `shift`.
  void note_zone_shift(std::chrono::seconds shift, i64 time);
  // Whether a run that started after `time` has.
  bool has_zone_shift_after(std::chrono::seconds shift, i64 time);

  // The next few after `path`, in byte order, without their ranges. The ledger may be changed
  // meanwhile.
  std::vector<Entry> entries_after(const std::string& path);
  void for_each(const std::function<void(const Entry&)>& use);

 private:
  Database database_;
  Journal journal_;
  RecipePtr recipe_;
};

}  // namespace dragon::audit
