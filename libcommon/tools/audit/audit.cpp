#include "tools/audit/audit.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/timeouts.h"
#include "engine/run.h"
#include "tools/audit/ledger_reconciler.h"
#include "tools/audit/pending_statuses.h"
#include "tools/audit/read_queue.h"

namespace dragon::audit {
namespace {

// Collects one file's digests, or its input error.
class ReadOutcome : public ResultSink {
 public:
  void chunks(const File& /*file*/, const ChunkRun& run) override {
    found.content.ranges += as_text(run.digests);
  }
  void file_done(const File& file, const FileDigests& digests) override {
    found = {{digests.size, file.identity.modified,
              std::string(as_text(digests.by_spec[0].bytes())), std::move(found.content.ranges)},
             FileStat::of(file.identity).stamp};
  }
  void file_failed(const File& file, const InputError& cause) override {
    error = cause;
    found.content.size = file.identity.size;
    found.content.modified = file.identity.modified;
  }

  bool is(InputError::Kind kind) const { return error && error->kind == kind; }

  Observation found;
  std::optional<InputError> error;
};

class Auditor {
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
    } catch (const WrongResultsError&) {
      ledger_.discard_digests_recorded_at(now_);
      ledger_.database().commit();
      throw;
    }
    // Files are still undecided only if --for expired. Those not shown to be damaged keep their old
    // record, and so are read first in the next run.
    for (auto& [path, outcome] : undecided_) {
      if (Entry entry = ledger_.at(path); is_damaged(entry, outcome))
        conclude(std::move(entry), std::move(outcome));
    }
    report(statuses_.take(), events_);
    ledger_.database().checkpoint();
  }

 private:
  void list() {
    reconcile(ledger_, settings_, events_, now_, log_, [&](const Entry& entry, const File& file) {
      const bool urgent = is_urgent(entry, FileStat::of(file.identity));
      if (!urgent && settings_.is_quick) return;
      queue_.add(file, urgent ? 0 : 1 + last_verified(entry, now_));
      urgent_files_ += urgent ? 1 : 0;
    });
  }

  // A symbolic link that has replaced a file or a directory since the listing is not followed.
  WalkSettings listed_files() const {
    return {.earlier_operand_bytes = prefix_.size(), .threads = settings_.walk.threads};
  }

  void read() {
    queue_.sort();
    may_have_missing_files_ = ledger_.has_missing();
    FileSource source(
        {.walk = listed_files(), .block_bytes = settings_.block_bytes, .more_operands = &queue_});
    engine_.emplace(settings_.workers, algorithms_of(*ledger_.recipe()),
                    storage_for(source.header(), settings_.workers), log_);
    Run run{.source = source,
            .sink = [this](const FileResult& result) { report(result.note, events_); },
            .recipe = ledger_.recipe(),
            .on_arrival = [this](FileResult& result) { take(result); },
            .logs_failures = false,
            .journal = &ledger_.journal(),
            .reads_past_errors = true,
            .deadline = settings_.deadline};
    Clock::time_point next_commit = Clock::now() + timeouts().commit;
    run.on_tick = [&](Progress progress) {
      progress.bytes_total = std::max(queue_.bytes(), progress.bytes_total);
      progress.total_is_final = true;
      events_.on_tick(progress);
      if (Clock::now() < next_commit) return;
      ledger_.database().commit();
      next_commit = Clock::now() + timeouts().commit;
    };
    run_job(*engine_, run);
  }

  // A result is recorded as soon as it comes, so that a run that is cut short keeps the work of
  // every device. Only its lines wait for their turn.
  void take(FileResult& result) {
    const u64 position = position_of(result);
    outcomes_[position](result);
    result.runs.clear();
    if (!result.is_last()) return;
    ReadOutcome outcome = std::move(outcomes_.extract(position).mapped());
    finish_reading(*result.submission.file, std::move(outcome), position < urgent_files_);
    result.note = statuses_.take();
  }

  void finish_reading(const File& file, ReadOutcome outcome, bool was_urgent) {
    // The journal keeps the progress through a large file.
    if (outcome.is(InputError::Kind::cancelled)) return;
    Entry entry = ledger_.at(file.path.substr(prefix_.size()));
    note_zone_shift(entry, outcome);
    if (suspicion_in(entry, outcome) == Suspicion::damage_if_zone_changed &&
        !is_damaged(entry, outcome)) {
      undecided_.emplace_back(std::move(entry.path), std::move(outcome));
    } else {
      conclude(std::move(entry), std::move(outcome));
    }
    // Every file whose mtime changed is urgent, so only urgent files can show a time zone shift.
    urgent_files_read_ += was_urgent ? 1 : 0;
    if (urgent_files_read_ != urgent_files_ && undecided_.size() < limits::kUndecidedFilesMax)
      return;
    for (auto& [path, earlier] : std::exchange(undecided_, {}))
      conclude(ledger_.at(path), std::move(earlier));
  }

  // A file that cron has rewritten with the same content is no evidence of another time zone.
  void note_zone_shift(const Entry& entry, const ReadOutcome& outcome) {
    const Content& found = outcome.found.content;
    if (outcome.error || found.digest != entry.good.digest) return;
    const auto shift = zone_shift(entry.good.modified, found.modified);
    if (shift && shift->count() != 0 &&
        !may_be_later_write(entry, found.modified, milliseconds_now()))
      ledger_.note_zone_shift(*shift, now_);
  }

  // Nullopt unless the file was read and its digest differs from the recorded one.
  static std::optional<Suspicion> suspicion_in(const Entry& entry, const ReadOutcome& outcome) {
    if (outcome.error || !has_other_content(entry, outcome.found.content)) return {};
    return suspicion_of(entry, outcome.found.file_stat(), milliseconds_now());
  }

  bool is_damaged(const Entry& entry, const ReadOutcome& outcome) {
    const std::optional<Suspicion> suspicion = suspicion_in(entry, outcome);
    return suspicion == Suspicion::damage ||
           (suspicion == Suspicion::damage_if_zone_changed &&
            ledger_.has_zone_shift_after(
                zone_shift(entry.good.modified, outcome.found.content.modified).value(),
                last_verified(entry, now_)));
  }

  // Returns nullopt if --for expires; the first read alone then marks the file CORRUPT.
  std::optional<ReadOutcome> read_again(const std::string& path) {
    if (settings_.is_time_up()) return {};
    ReadOutcome second;
    reverify(engine_.value(), {.operands = {path}, .walk = listed_files()}, ledger_.recipe(),
             second, settings_.deadline);
    if (second.is(InputError::Kind::cancelled) || second.is(InputError::Kind::timed_out)) return {};
    return second;
  }

  FileStatus note(Entry& entry, const ReadOutcome& outcome) {
    if (outcome.error) {
      return outcome.error->is_absence() || outcome.error->is_wrong_type()
                 ? note_absence(entry)
                 : note_unreadable(entry, *outcome.error, outcome.found.content,
                                   ledger_.recipe()->specs[1].bytes);
    }
    if (is_damaged(entry, outcome))
      return note_damage(entry, outcome.found, now_, ledger_.recipe()->specs[1].bytes);
    if (std::ranges::any_of(settings_.accepted, [&](const std::string& scope) {
          return AuditSettings::covers(scope, entry.path);
        }))
      accept_readable(entry, outcome.found.content);
    const FileStatus seen = note_content(entry, outcome.found, now_, settings_.failing);
    // A file written during this run counts as verified at its mtime, not at the run's start.
    if (const i64 written = outcome.found.content.modified.seconds;
        written > now_ / 1000 && written <= milliseconds_now() / 1000)
      entry.verified = 1000 * written;
    return seen;
  }

  void conclude(Entry entry, ReadOutcome outcome) {
    // That says nothing of the file, so it keeps its record and its progress.
    if (outcome.is(InputError::Kind::timed_out))
      return statuses_.add(FileStatus::unreadable, entry.path, outcome.error->text());
    const std::string path = prefix_ + entry.path;
    if (outcome.error ||
        std::max(outcome.found.content.size, entry.good.size) >= kJournaledFileBytesMin)
      ledger_.journal().forget(path);
    if (is_damaged(entry, outcome)) {
      outcome = read_again(path).value_or(outcome);
      if (!outcome.error && outcome.found.content.digest == entry.good.digest)
        outcome.error = InputError{InputError::Kind::unstable};
    }
    // A file that is being written keeps its old record, and is read again in the next run.
    if (outcome.is(InputError::Kind::changed))
      return statuses_.add(FileStatus::modified, entry.path, outcome.error->text());

    FileStatus seen = note(entry, outcome);
    may_have_missing_files_ |= entry.finding == FileStatus::missing;
    std::string detail;
    if (const auto before = seen == FileStatus::added && may_have_missing_files_
                                ? ledger_.find_missing(entry.good)
                                : std::nullopt) {
      ledger_.erase(before->path);
      seen = FileStatus::moved;
      detail = "from " + prefix_ + before->path;
      entry.recorded = before->recorded;
      entry.finding = settings_.failing.contains(seen) ? seen : FileStatus::ok;
      entry.detail = entry.finding == seen ? detail : "";
    }
    ledger_.put(entry);
    if (entry.finding == FileStatus::ok) statuses_.add(seen, entry.path, detail);
  }

  Ledger& ledger_;
  const AuditSettings& settings_;
  const AuditEvents& events_;
  Log& log_;
  std::string prefix_;
  i64 now_ = milliseconds_now();
  std::optional<Engine> engine_;  // Started after the listing.

  ReadQueue queue_{prefix_};
  u64 urgent_files_ = 0;  // They are the first in the queue.
  u64 urgent_files_read_ = 0;
  bool may_have_missing_files_ = false;  // If not, no file can have moved.
  std::map<u64, ReadOutcome> outcomes_;  // Of the files whose results are arriving, by position.
  PendingStatuses statuses_;
  // Files that count as damaged if the time zone turns out to have changed, and else as edited.
  std::vector<std::pair<std::string, ReadOutcome>> undecided_;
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

}  // namespace dragon::audit
