// What dragon-audit knows of a tree and of each file in it. Belongs to one thread.
#pragma once

#include <functional>

#include "base/limits.h"
#include "engine/journal.h"
#include "tools/audit/entry.h"

namespace dragon::audit {

// The progress through smaller files is not journaled: they are quickly read again.
constexpr u64 kJournaledFileBytesMin = 2 * kMiB;

struct TreeState {
  bool has_listed = false;  // Whether any listing has come to its end.
  // Of a listing that --for has cut short: when it began, in milliseconds, and where it goes on.
  i64 listing_began = 0;
  std::string next_path{};
  // Directories and unrecorded files that the last whole listing could not examine.
  i64 unreadable_places = 0;
  // While a MASS-CHANGE finding is open: its detail, and the share of files that was allowed.
  std::string mass_change{};
  double mass_change_limit = 0;
};

class Ledger {
 public:
  using Visitor = std::function<void(const Entry&)>;

  // `algorithm` is for a new ledger. With Access::read, one of version 1 is left as it is, and only
  // has its entries and its recipe.
  Ledger(const std::string& path, Database::Access access,
         const std::function<DigestSpec()>& algorithm = {});

  Database& database() { return database_; }
  Journal& journal() { return journal_; }
  // The digest of the whole file, and the CRC-64 of each range.
  const RecipePtr& recipe() const { return recipe_; }
  u64 range_bytes() const { return recipe_->specs[1].bytes; }

  const TreeState& state() const { return state_; }
  void set_state(TreeState state);

  // Whatever gives an entry throws Error if its row is damaged.
  std::optional<Entry> find(const std::string& path);
  Entry at(const std::string& path);
  void put(const Entry& entry);
  void erase(const std::string& path);
  bool is_empty();

  // These go in byte order. `visit` may change the ledger, and commit.
  void for_each(const Visitor& visit);
  void for_each_finding(const Visitor& visit);

  // An absent file that had this content. One with the same time is preferred.
  std::optional<Entry> find_absent(const Content& content);
  bool has_missing();
  // The recorded files that are not absent.
  u64 count_present();
  bool has_present_beneath(const std::string& directory);
  // Clears the digests stored by the run that started at `time`.
  void discard_digests_recorded_at(i64 time);

  // Records that the run started at `time` found an unchanged file whose mtime moved by `shift`.
  void note_zone_shift(std::chrono::seconds shift, i64 time);
  // Whether a run that started after `time` has recorded this shift.
  bool has_zone_shift_after(std::chrono::seconds shift, i64 time);

 private:
  void read_settings();
  void read_state();
  // `sql` selects the next few rows after a path.
  void visit_rows(const char* sql, const Visitor& visit);

  Database database_;
  Journal journal_;
  RecipePtr recipe_;
  TreeState state_;
};

// Throws Error unless the row's checksum is right.
void require_intact(const Database::Rows& row, const Database& database, const char* table);

}  // namespace dragon::audit
