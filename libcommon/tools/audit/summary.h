// The state of an audit in figures, for --summary and --overdue. It reads only the database.
#pragma once

#include "tools/audit/ledger.h"
#include "tools/audit/run_history.h"

namespace dragon::audit {

struct Amount {
  void add(const Entry& entry) {
    ++files;
    bytes += entry.good.size;
  }

  u64 files = 0;
  u64 bytes = 0;
};

struct OverdueLine {
  std::string path;  // Beneath the root, or empty for the root itself.
  std::string detail;
};

// Times are in milliseconds.
struct Summary {
  // Of the bytes that are present, those verified within --overdue. Nullopt without that option.
  std::optional<double> share_verified() const;
  std::optional<Seconds> full_pass_time() const;

  i64 time = milliseconds_now();
  std::string_view algorithm{};
  Amount all{};
  Amount recorded{};  // With a digest.
  Amount present{};   // Not absent.
  std::optional<Amount> verified_in_time{};
  u64 overdue_files = 0;
  std::optional<OverdueLine> overdue{};
  std::optional<i64> oldest_verification{};

  // By FileStatus. UNREADABLE includes directories, and files that timed out in the last run.
  std::array<u64, static_cast<size_t>(FileStatus::corrupt) + 1> findings{};
  u64 damaged_then_missing = 0;
  std::string mass_change{};
  bool has_listed = false;

  std::optional<RunRecord> last_run{};
  bool is_running = false;
  std::optional<double> bytes_per_second{};  // Of the recent runs, while they were reading.
};

Summary summarise(Ledger& ledger, std::optional<Seconds> overdue);

}  // namespace dragon::audit
