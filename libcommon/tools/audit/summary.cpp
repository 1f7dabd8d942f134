#include "tools/audit/summary.h"

#include <fmt/core.h>

#include "tools/audit/rules.h"

namespace dragon::audit {
namespace {

// From the newest runs that make up a full pass or an hour of reading, so that a few quick ones do
// not decide it.
std::optional<double> recent_rate(const std::vector<RunRecord>& runs, u64 full_pass_bytes) {
  Seconds time{};
  u64 bytes = 0;
  for (const RunRecord& run : runs) {
    if (run.bytes_read == 0) continue;
    time += std::chrono::milliseconds(run.reading_time);
    bytes += run.bytes_read;
    if (bytes >= full_pass_bytes || time >= std::chrono::hours(1)) break;
  }
  return time.count() > 0 ? std::optional(static_cast<double>(bytes) / time.count()) : std::nullopt;
}

OverdueLine overdue_line(const Entry& oldest, const Summary& summary) {
  return {oldest.path,
          fmt::format("{} {}; overdue files: {}",
                      oldest.verified > summary.time ? "its last verification has the future date"
                                                     : "not verified since",
                      date_of(oldest.verified), summary.overdue_files)};
}

void add_runs(Summary& summary, Ledger& ledger) {
  const std::vector<RunRecord> runs = recent_runs(ledger.database());
  summary.is_running = ledger.database().has_writer();
  summary.bytes_per_second = recent_rate(runs, summary.present.bytes);
  if (runs.empty()) return;
  summary.last_run = runs.front();
  // A run that is under way may not have come to them yet.
  const auto ended = std::ranges::find_if(runs, &RunRecord::ended);
  summary.findings[static_cast<size_t>(FileStatus::unreadable)] +=
      std::max(runs.front().timeouts, ended != runs.end() ? ended->timeouts : 0);
}

}  // namespace

std::optional<double> Summary::share_verified() const {
  if (!verified_in_time) return {};
  const auto share = [](u64 part, u64 whole) {
    return whole == 0 ? 1 : static_cast<double>(part) / static_cast<double>(whole);
  };
  return present.bytes != 0 ? share(verified_in_time->bytes, present.bytes)
                            : share(verified_in_time->files, present.files);
}

std::optional<Seconds> Summary::full_pass_time() const {
  if (!bytes_per_second) return {};
  return Seconds(static_cast<double>(present.bytes) / *bytes_per_second);
}

Summary summarise(Ledger& ledger, std::optional<Seconds> overdue) {
  const TreeState& state = ledger.state();
  Summary summary{.algorithm = name_of(ledger.recipe()->specs[0]),
                  .mass_change = state.mass_change,
                  .has_listed = state.has_listed};
  summary.findings[static_cast<size_t>(FileStatus::unreadable)] = state.unreadable_places;
  const i64 earliest = overdue ? summary.time - static_cast<i64>(1000 * overdue->count()) : 0;
  Amount in_time;
  std::optional<Entry> oldest;
  ledger.for_each([&](const Entry& entry) {
    const bool is_recorded = !entry.good.digest.empty();
    summary.all.add(entry);
    if (is_recorded) summary.recorded.add(entry);
    ++summary.findings.at(static_cast<size_t>(entry.finding));
    if (entry.finding == FileStatus::missing && was_damaged(entry)) ++summary.damaged_then_missing;
    if (is_absent(entry)) return;
    summary.present.add(entry);
    if (is_recorded)
      summary.oldest_verification =
          std::min(entry.verified, summary.oldest_verification.value_or(entry.verified));
    const i64 verified = last_verified(entry, summary.time);
    if (verified >= earliest && is_recorded) in_time.add(entry);
    if (verified >= earliest) return;
    ++summary.overdue_files;
    if (!oldest || verified < last_verified(*oldest, summary.time)) oldest = entry;
  });
  if (overdue) summary.verified_in_time = in_time;
  if (oldest) {
    summary.overdue = overdue_line(*oldest, summary);
  } else if (!state.next_path.empty() && state.listing_began < earliest) {
    summary.overdue = {"", "its listing has been under way since " + date_of(state.listing_began)};
  }
  add_runs(summary, ledger);
  return summary;
}

}  // namespace dragon::audit
