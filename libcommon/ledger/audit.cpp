#include "ledger/audit.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ledger/stocktaking.h"
#include "pipeline/second_look.h"

namespace dragon::ledger {
namespace {

// Gathers one file's content from a run.
class Look : public Report {
 public:
  void chunks(const File& /*file*/, const ChunkRun& run) override {
    found.ranges += as_text(run.digests);
  }
  void file_done(const File& file, const FileDigests& digests) override {
    found = {digests.size, file.identity.modified,
             std::string(as_text(digests.measures[0].bytes())), std::move(found.ranges)};
    stamp = stamp_of(file.identity);
  }
  void file_failed(const File& /*file*/, std::string_view cause) override {
    fault = {.cause = std::string(cause)};
  }

  Content found;
  i64 stamp = 0;
  std::optional<Fault> fault;
};

class Auditor final : public Report {
 public:
  Auditor(Ledger& ledger, const AuditSettings& settings, const AuditEvents& events, Log& log)
      : ledger_(ledger),
        settings_(settings),
        events_(events),
        log_(log),
        prefix_(settings.prefix()) {}

  void run() {
    ledger_.journal().keep_paths_from(prefix_.size());
    list();
    ledger_.database().commit();
    try {
      read();
    } catch (const TimeIsUp&) {
      // What has been done of a large file is in the journal.
    } catch (const WrongResultsError&) {
      ledger_.void_recorded_at(now_);
      ledger_.database().commit();
      throw;
    }
    ledger_.database().checkpoint();
  }

 private:
  struct TimeIsUp {};
  static constexpr size_t kTurnBytes = 16;

  void list() {
    take_stock(ledger_, settings_, events_, now_, log_, [&](const Entry& entry, const File& file) {
      const bool is_due = is_urgent(entry, file.identity);
      if (!is_due && settings_.is_quick) return;
      queue_.add(fmt::format("{:0{}x}{}", is_due ? 0 : entry.verified, kTurnBytes, entry.path));
      bytes_queued_ += file.identity.size;
    });
  }

  void read() {
    queue_.sort();
    SplitSettings split{.walk = {.files_only = true}, .block_bytes = settings_.block_bytes};
    split.more_operands = [&]() -> std::optional<std::string> {
      const std::optional<std::string> turn = queue_.next();
      return turn ? std::optional(prefix_ + turn->substr(kTurnBytes)) : std::nullopt;
    };
    FileSource source(std::move(split));
    Job job{.source = source,
            .report = *this,
            .recipe = ledger_.recipe(),
            .workers = settings_.workers,
            .logs_failures = false,
            .journal = &ledger_.journal()};
    Clock::time_point next_commit = Clock::now() + limits::kCommitInterval;
    job.on_tick = [&](Progress progress) {
      progress.bytes_total = std::max(bytes_queued_, progress.bytes_total);
      progress.total_is_final = true;
      events_.on_tick(progress);
      if (settings_.is_time_up()) throw TimeIsUp();
      if (Clock::now() < next_commit) return;
      ledger_.database().commit();
      next_commit = Clock::now() + limits::kCommitInterval;
    };
    run_pipeline(job, log_);
  }

  void chunks(const File& file, const ChunkRun& run) override { look_.chunks(file, run); }
  void file_done(const File& file, const FileDigests& digests) override {
    look_.file_done(file, digests);
    conclude(file, std::exchange(look_, {}));
  }
  void file_failed(const File& file, std::string_view cause) override {
    look_.file_failed(file, cause);
    conclude(file, std::exchange(look_, {}));
  }

  // Nothing if the time is up first. One reading is then reason enough to raise the alarm.
  std::optional<Look> look_again(const File& file) {
    Look second;
    try {
      take_second_look(file.path, {}, ledger_.recipe(), settings_.workers, second, log_,
                       [&](const Progress&) {
                         if (settings_.is_time_up()) throw TimeIsUp();
                       });
    } catch (const TimeIsUp&) {
      return {};
    }
    return second;
  }

  void conclude(const File& file, Look look) {
    Entry entry = ledger_.at(file.path.substr(prefix_.size()));
    if (std::max(file.identity.size, entry.good.size) >= limits::kShippedTaskBytes)
      ledger_.journal().forget(file.path);
    if (!look.fault && seems_corrupt(entry, look.found)) {
      look = look_again(file).value_or(look);
      if (!look.fault && look.found.digest == entry.good.digest)
        look.fault = {.cause =
                          "it gave wrong bytes once, and the right ones when it was read again"};
    }
    // A file that is being written has its turn again in the next run.
    if (look.fault && look.fault->cause == Fault::changed().cause)
      return events_.on_passing(Class::modified, entry.path, look.fault->cause);

    Class seen = !look.fault ? note_content(entry, look.found, look.stamp, now_, settings_.failing,
                                            ledger_.recipe()->measures[1].bytes)
                 : look.fault->is_absence() ? note_absence(entry)
                                            : note_unreadable(entry, look.fault->cause);
    std::string detail;
    if (const auto before =
            seen == Class::added ? ledger_.find_missing(entry.good) : std::nullopt) {
      ledger_.erase(before->path);
      seen = Class::moved;
      detail = "from " + prefix_ + before->path;
      entry.recorded = before->recorded;
      entry.finding = settings_.failing.contains(seen) ? seen : Class::ok;
      entry.detail = entry.finding == seen ? detail : "";
    }
    ledger_.put(entry);
    if (entry.finding == Class::ok) events_.on_passing(seen, entry.path, detail);
  }

  Ledger& ledger_;
  const AuditSettings& settings_;
  const AuditEvents& events_;
  Log& log_;
  std::string prefix_;
  i64 now_ = milliseconds_now();

  // Each name is when the file was last verified, and its path. Files of one night stay in order.
  SpillFile spill_;
  SortedNames queue_{spill_, limits::kSortBytesMax};
  u64 bytes_queued_ = 0;
  Look look_;
};

}  // namespace

void audit(Ledger& ledger, const AuditSettings& settings, const AuditEvents& events, Log& log) {
  Auditor(ledger, settings, events, log).run();
}

i64 milliseconds_now() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace dragon::ledger
