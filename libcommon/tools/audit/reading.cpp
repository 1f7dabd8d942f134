#include "tools/audit/reading.h"

#include "base/error.h"
#include "base/timeouts.h"
#include "tools/audit/file_reader.h"
#include "tools/audit/pending_statuses.h"
#include "tools/audit/repair_log.h"

namespace dragon::audit {
namespace {

class Reading {
 public:
  Reading(const Context& context, RunState& state, ReadQueue& queue)
      : context_(context), state_(state), queue_(queue), reader_(context, queue.algorithms()) {}

  bool run(std::optional<Clock::time_point> urgent_until) {
    queue_.sort();
    // A symbolic link that has replaced a file or a directory since the listing is not followed.
    FileSource source({.walk = reader_.walk_beneath(context_.prefix.size()),
                       .block_bytes = settings_.block_bytes,
                       .more_operands = &queue_});
    bool has_given_way = false;
    run_job(reader_.engine(),
            {.source = source,
             .sink = [this](const FileResult& result) { report(result.note, context_.events); },
             .recipe = ledger_.recipe(),
             .next_recipe = [this] { return queue_.next_recipe(); },
             .on_tick = [this](const Progress& progress) { tick(progress); },
             .on_arrival = [this](FileResult& result) { take(result); },
             .logs_failures = false,
             .journal = &ledger_.journal(),
             .reads_past_errors = true,
             .deadline = settings_.deadline(),
             .should_stop =
                 [&] {
                   return has_given_way |=
                          urgent_until && has_urgent_files() && Clock::now() >= *urgent_until;
                 }});
    // Files are still undecided only if the time is up. Those not shown to be damaged keep their
    // old record, and so stay urgent.
    for (auto& [path, outcome] : undecided_) {
      if (Entry entry = ledger_.at(path); is_damaged(entry, outcome))
        conclude(std::move(entry), std::move(outcome));
    }
    report(statuses_.take(), context_.events);
    return !has_given_way;
  }

 private:
  bool has_urgent_files() const { return urgent_files_read_ != queue_.urgent_files(); }

  void tick(Progress progress) {
    progress.bytes_total = std::max(queue_.bytes(), progress.bytes_total);
    progress.total_is_final = true;
    context_.events.on_tick(progress);
    // Unlike `bytes_done`, the workers' counts leave out what the journal had from an earlier run.
    state_.record.bytes_read = earlier_.bytes_read;
    for (const WorkerStats& worker : progress.pool.workers)
      state_.record.bytes_read += static_cast<i64>(worker.bytes);
    state_.record.reading_time =
        earlier_.reading_time +
        std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - began_).count();
    if (Clock::now() < next_commit_) return;
    save_run(ledger_.database(), state_.record);
    ledger_.database().commit();
    next_commit_ = Clock::now() + timeouts().commit;
  }

  // A result is recorded as soon as it comes, so that a run that is cut short keeps the work of
  // every device. Only its lines wait for their turn.
  void take(FileResult& result) {
    const u64 position = position_of(result);
    outcomes_[position](result);
    result.runs.clear();
    if (!result.is_last()) return;
    ReadOutcome outcome = std::move(outcomes_.extract(position).mapped());
    finish_reading(*result.submission.file, std::move(outcome), position < queue_.urgent_files());
    result.note = statuses_.take();
  }

  void finish_reading(const File& file, ReadOutcome outcome, bool was_urgent) {
    // The journal keeps the progress through a large file.
    if (outcome.is(InputError::Kind::cancelled)) return;
    Entry entry = ledger_.at(file.path.substr(context_.prefix.size()));
    outcome.compare_with(entry.imported);
    note_zone_shift(entry, outcome);
    if (suspicion_in(entry, outcome) == Suspicion::damage_if_zone_changed &&
        !is_damaged(entry, outcome)) {
      undecided_.emplace_back(std::move(entry.path), std::move(outcome));
    } else {
      conclude(std::move(entry), std::move(outcome));
    }
    // Every file whose mtime changed is urgent, so only urgent files can show a time zone shift.
    urgent_files_read_ += was_urgent ? 1 : 0;
    if (has_urgent_files() && undecided_.size() < limits::kUndecidedFilesMax) return;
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
      ledger_.note_zone_shift(*shift, context_.start);
  }

  // Nullopt unless the file was read and its digest differs from the recorded one.
  static std::optional<Suspicion> suspicion_in(const Entry& entry, const ReadOutcome& outcome) {
    if (outcome.error || !has_other_content(entry, outcome.found)) return {};
    return suspicion_of(entry, outcome.found.file_stat(), milliseconds_now());
  }

  bool is_damaged(const Entry& entry, const ReadOutcome& outcome) {
    const std::optional<Suspicion> suspicion = suspicion_in(entry, outcome);
    return suspicion == Suspicion::damage ||
           (suspicion == Suspicion::damage_if_zone_changed &&
            ledger_.has_zone_shift_after(
                zone_shift(entry.good.modified, outcome.found.content.modified).value(),
                last_verified(entry, context_.start)));
  }

  void conclude(Entry entry, ReadOutcome outcome) {
    // That says nothing of the file, so it keeps its record and its progress.
    if (outcome.is(InputError::Kind::timed_out)) {
      ++state_.record.timeouts;
      return pass_over(entry, FileStatus::unreadable, outcome);
    }
    if (outcome.error ||
        std::max(outcome.found.content.size, entry.good.size) >= kJournaledFileBytesMin)
      ledger_.journal().forget_relative(entry.path);
    if (!outcome.is_gone() && keeps_finding_for_repair(entry, outcome)) return;
    if (!confirm(entry, outcome)) return;
    // A file that is being written keeps its old record, and is read again in the next run.
    if (outcome.is(InputError::Kind::changed))
      return pass_over(entry, FileStatus::modified, outcome);
    if (!outcome.error) weigh_import(entry, outcome.found);
    if (has_changed_since_listing(entry, outcome)) {
      entry.pending = Pending::listing;
      state_.wants_listing = true;
      return ledger_.put(entry);
    }
    const FileStatus seen = note(entry, outcome);
    may_have_missing_files_ |= entry.finding == FileStatus::missing;
    if (outcome.error) state_.attempted.add(entry.path);
    if (seen == FileStatus::added && follow_by_content(entry)) return;
    ledger_.put(entry);
    if (entry.finding == FileStatus::ok &&
        (seen != FileStatus::ok || !state_.renamed.contains(entry.path)))
      statuses_.add(seen, entry.path, "");
  }

  void pass_over(const Entry& entry, FileStatus status, const ReadOutcome& outcome) {
    state_.attempted.add(entry.path);
    statuses_.add(status, entry.path, outcome.error.value().text());
  }

  // The bytes may all be right by now, but the file's times and attributes may not.
  bool keeps_finding_for_repair(Entry& entry, const ReadOutcome& outcome) {
    if (!RepairLog(ledger_.database()).unfinished_repair_of(entry)) return false;
    if (!outcome.error) entry.stamp = outcome.found.stamp;
    if (entry.finding == FileStatus::missing) entry.finding = entry.unresolved_finding;
    entry.verified = context_.start;
    entry.pending = Pending::nothing;
    ledger_.put(entry);
    state_.attempted.add(entry.path);
    return true;
  }

  // Reads a file again if it seems damaged, or if its imported digest may be in another algorithm.
  // Once --for has run out, the first reading alone marks a file CORRUPT. Returns false if that
  // leaves the question of the algorithm open.
  bool confirm(const Entry& entry, ReadOutcome& outcome) {
    if (outcome.error) return true;
    const bool has_untried_algorithms = entry.imported && !outcome.found.matches_import &&
                                        !entry.imported->is_guess &&
                                        entry.imported->specs.size() > 1;
    std::optional<Entry> weighed;
    if (entry.imported) weigh_import(weighed.emplace(entry), outcome.found);
    const Entry& expected = weighed ? *weighed : entry;
    if (!has_untried_algorithms && !is_damaged(expected, outcome)) return true;
    if (settings_.is_time_up()) return !has_untried_algorithms;
    ReadOutcome second = reader_.read(context_.prefix, entry, settings_.deadline());
    if (second.is(InputError::Kind::cancelled) || second.is(InputError::Kind::timed_out))
      return !has_untried_algorithms;
    if (!second.error && second.found.content.digest != outcome.found.content.digest &&
        !has_other_content(expected, second.found))
      second.error = InputError{InputError::Kind::unstable};
    outcome = std::move(second);
    return true;
  }

  bool has_changed_since_listing(const Entry& entry, const ReadOutcome& outcome) {
    if (outcome.is_gone()) return entry.pending != Pending::final_reading;
    return !is_urgent(entry) && outcome.found.stamp != entry.stamp &&
           suspicion_in(entry, outcome) && !is_damaged(entry, outcome);
  }

  FileStatus note(Entry& entry, const ReadOutcome& outcome) {
    if (outcome.is_gone()) return note_absence(entry);
    if (outcome.error)
      return note_unreadable(entry, *outcome.error, outcome.found.content, ledger_.range_bytes());
    const i64 start = context_.start;
    if (is_damaged(entry, outcome))
      return note_damage(entry, outcome.found, start, ledger_.range_bytes());
    if (settings_.accepts(entry.path)) accept_readable(entry, outcome.found);
    const FileStatus seen = note_content(entry, outcome.found, start, settings_.failing);
    // A file written during this run counts as verified at its mtime, not at the run's start.
    if (const i64 written = outcome.found.content.modified.seconds;
        written > start / 1000 && written <= milliseconds_now() / 1000)
      entry.verified = 1000 * written;
    return seen;
  }

  // Returns whether this new file has the content of an absent one, and is now recorded as that.
  bool follow_by_content(Entry& entry) {
    const std::optional<Entry> before =
        may_have_missing_files_ ? ledger_.find_absent(entry.good) : std::nullopt;
    if (!before) return false;
    ledger_.erase(before->path);
    entry.recorded = before->recorded;
    entry.finding = FileStatus::ok;
    const std::string detail = "from " + context_.prefix + before->path;
    if (!note_move(entry, detail, settings_.failing))
      statuses_.add(FileStatus::moved, entry.path, detail);
    ledger_.put(entry);
    return true;
  }

  const Context& context_;
  RunState& state_;
  ReadQueue& queue_;
  Ledger& ledger_ = context_.ledger;
  const AuditSettings& settings_ = context_.settings;
  FileReader reader_;

  RunRecord earlier_ = state_.record;
  Clock::time_point began_ = Clock::now();
  Clock::time_point next_commit_ = began_ + timeouts().commit;
  u64 urgent_files_read_ = 0;                            // They are the first in the queue.
  bool may_have_missing_files_ = ledger_.has_missing();  // If not, no file can have moved.
  std::map<u64, ReadOutcome> outcomes_;  // Of the files whose results are arriving, by position.
  PendingStatuses statuses_;
  // Files that count as damaged if the time zone turns out to have changed, and else as edited.
  std::vector<std::pair<std::string, ReadOutcome>> undecided_;
};

}  // namespace

bool read_files(const Context& context, RunState& state, ReadQueue& queue,
                std::optional<Clock::time_point> urgent_until) try {
  return Reading(context, state, queue).run(urgent_until);
} catch (const WrongResultsError&) {
  context.ledger.discard_digests_recorded_at(context.start);
  context.ledger.database().commit();
  throw;
}

}  // namespace dragon::audit
