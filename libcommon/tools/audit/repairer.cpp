#include "tools/audit/repairer.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "tools/audit/refusal.h"
#include "tools/audit/repair_plan.h"

namespace dragon::audit {
namespace {

using Stage = RepairRecord::Stage;

// An UNREADABLE file qualifies if its medium failed, and not if it lacks a permission, say.
bool needs_repair(const Entry& entry) {
  return entry.finding == FileStatus::corrupt ||
         (entry.finding == FileStatus::unreadable &&
          (!entry.damage.empty() || entry.detail.starts_with(InputError::from_errno(EIO).text())));
}

bool has_recorded_content(const Entry& entry, const ReadOutcome& outcome) {
  return !outcome.error && (!entry.good.digest.empty() || entry.imported) &&
         !has_other_content(entry, outcome.found);
}

// Returns why `work` failed, if it did.
std::optional<std::string> failure_of(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const Refusal& refusal) {
    return refusal.reason;
  } catch (const InputError& error) {
    return error.text();
  }
}

}  // namespace

// Unfinished repairs come first: another hard link must not be planned from their interim state.
void Repairer::repair_all(const std::function<void(const Entry&, const RepairResult&)>& on_result) {
  std::set<std::string> resumed;
  ledger_.for_each_finding([&](const Entry& entry) {
    if (!log_.unfinished_repair_of(entry)) return;
    resumed.insert(entry.path);
    on_result(entry, attend_to(entry));
  });
  ledger_.for_each_finding([&](const Entry& entry) {
    if (!resumed.contains(entry.path)) on_result(entry, attend_to(entry));
  });
  log_.erase_unused();
  ledger_.database().checkpoint();
}

RepairResult Repairer::attend_to(const Entry& entry) {
  if (entry.finding == FileStatus::missing) return {.remark = find_in_backups(entry)};
  if (!needs_repair(entry) && !log_.unfinished_repair_of(entry)) return {};
  RepairResult result;
  if (const auto reason = failure_of([&] { result = repair(entry); }))
    return {.is_failure = true, .remark = "not repaired: " + *reason};
  return result;
}

RepairResult Repairer::repair(Entry entry) {
  std::optional<RepairRecord> record = log_.unfinished_repair_of(entry);
  const std::optional<File> file = record ? file_as_left_by(*record, entry) : std::nullopt;
  if (record && !file && !settings_.forced.contains(entry.path))
    throw Refusal{"it has changed since its repair began; --force starts again"};
  if (!record || !file) return begin(entry);
  if (settings_.is_dry_run) return {.is_failure = true, .remark = "its repair would be finished"};
  record->stage = Stage::writing;
  {
    FilePatcher patcher(*file);
    log_.put(*record);
    ledger_.database().commit();
    write(patcher, *record);
  }
  verify(entry);
  return {.is_repaired = true};
}

RepairResult Repairer::begin(Entry& entry) {
  std::vector<std::string> prefixes = settings_.backups;
  const Content good = entry.good.digest.empty() ? imported_content(entry, prefixes) : entry.good;
  Storage& storage = reader_.engine().storage();
  std::optional<FilePatcher> patcher;
  RepairRecord record;
  std::string sources;
  ledger_.database().try_changes([&] {
    const i64 id = log_.unused_id();
    bool has_patches = false;
    File file;
    {
      DirectFile damaged(storage, context_.prefix, entry.path);
      Backups backups(storage, prefixes, entry.path);
      record = plan_repair(ledger_, damaged, good, backups, [&](const Patch& patch) {
        has_patches = true;
        if (!settings_.is_dry_run) log_.add(id, patch);
      });
      file = damaged.file();
      sources = backups.sources();
    }
    // There are none if the repair of another hard link has mended it.
    if (has_patches) require_no_hidden_edit(entry, file);
    if (!has_patches || settings_.is_dry_run) return false;
    record.id = id;
    record.handle = entry.handle;
    record.attributes = patcher.emplace(file).attributes();
    log_.put(record);
    return true;
  });
  if (settings_.is_dry_run)
    return {.is_failure = true,
            .remark = "it would be repaired" + (sources.empty() ? "" : " from " + sources)};
  if (patcher) {
    const i64 earlier_repair = std::exchange(entry.repair, record.id);
    ledger_.put(entry);
    ledger_.database().commit();
    try {
      patcher->require_restorable(record.attributes);
    } catch (const Refusal& refusal) {
      // Nothing has been written, and trying again would not help.
      if (refusal.error_number == EPERM || refusal.error_number == EACCES) {
        entry.repair = earlier_repair;
        ledger_.put(entry);
      }
      throw;
    }
    write(*patcher, record);
    patcher.reset();
  }
  verify(entry);
  return {.is_repaired = true};
}

// There are no checksums of ranges to say where the damage is, so a backup must be right
// throughout.
Content Repairer::imported_content(const Entry& entry, std::vector<std::string>& backups) {
  if (!entry.imported) throw Refusal{"it has never been read whole, and so has no digest"};
  std::vector<std::string> flaws;
  for (const std::string& prefix : settings_.backups) {
    const ReadOutcome outcome = reader_.read(prefix, entry);
    if (has_recorded_content(entry, outcome)) {
      backups = {prefix};
      return outcome.found.content;
    }
    flaws.push_back(prefix + entry.path + " " +
                    (outcome.error ? flaw_for(*outcome.error) : "is stale, or damaged too"));
  }
  throw Refusal{fmt::to_string(fmt::join(flaws, ", and "))};
}

// A program can set the mtime back after an edit, but not the ctime. Rot changes neither.
void Repairer::require_no_hidden_edit(const Entry& entry, const File& file) const {
  const bool is_known = entry.good.changed != Timestamp() && !entry.good.digest.empty();
  if ((is_known && entry.good.changed == file.identity.changed) ||
      settings_.forced.contains(entry.path))
    return;
  throw Refusal{fmt::format(
      "its change time {}, so it may have been edited; --force repairs it",
      is_known ? "has moved since its last good reading" : "at its last good reading is unknown")};
}

std::optional<File> Repairer::file_as_left_by(const RepairRecord& record, const Entry& entry) {
  DirectFile file(reader_.engine().storage(), context_.prefix, entry.path);
  return is_as_repair_left_it(ledger_, file, record) ? std::optional(file.file()) : std::nullopt;
}

// Every patch is written, whatever the file seems to hold: after a failed fsync(), the page cache
// may have bytes that the disk has not.
void Repairer::write(FilePatcher& patcher, const RepairRecord& record) try {
  const bool is_undoing = record.stage == Stage::undoing;
  const u64 padded_to = record.had_unreadable_bytes ? record.block_bytes : 1;
  log_.for_each_patch(
      record.id, {0, std::max(record.old_size, record.new_size)}, [&](const Patch& patch) {
        patcher.write(patch.offset, is_undoing ? patch.old_bytes : patch.new_bytes, padded_to);
      });
  patcher.finish(is_undoing ? record.old_size : record.new_size, record.attributes);
} catch (...) {
  patcher.give_up(record.attributes);
  throw;
}

void Repairer::verify(Entry& entry) {
  const ReadOutcome outcome = reader_.read(context_.prefix, entry);
  if (outcome.error) throw Refusal{"reading it back: " + outcome.error->text()};
  if (!has_recorded_content(entry, outcome)) throw Refusal{"it does not read back right"};
  note_content(entry, outcome.found, context_.start, context_.settings.failing);
  if (std::optional<RepairRecord> record = log_.unfinished_repair_of(entry)) {
    record->stage = Stage::done;
    log_.put(*record);
  }
  ledger_.put(entry);
  ledger_.database().commit();
}

std::string Repairer::find_in_backups(const Entry& entry) {
  if (entry.good.digest.empty() && !entry.imported) return "";
  for (const std::string& prefix : settings_.backups) {
    if (has_recorded_content(entry, reader_.read(prefix, entry)))
      return prefix + entry.path + " has its recorded digest";
  }
  return "no backup has its recorded digest";
}

std::optional<std::string> Repairer::undo(const std::string& path) {
  std::optional<Entry> found = ledger_.find(path);
  std::optional<RepairRecord> last = found ? log_.repair_of(*found) : std::nullopt;
  if (!found || !last)
    throw UsageError("--undo " + context_.prefix + path, "there is no repair of it on record");
  Entry& entry = *found;
  RepairRecord& record = *last;
  return failure_of([&] {
    const std::optional<File> file = file_as_left_by(record, entry);
    if (!file) throw Refusal{"it has changed since its repair"};
    {
      FilePatcher patcher(*file);
      record.stage = Stage::undoing;
      log_.put(record);
      if (!was_damaged(entry)) note_undoing(entry);
      ledger_.put(entry);
      ledger_.database().commit();
      write(patcher, record);
    }
    if (record.had_unreadable_bytes)
      context_.log.message(context_.prefix + path, "the bytes that were unreadable stay repaired");
    entry.repair = 0;
    entry.pending = Pending::reading;
    ledger_.put(entry);
    log_.erase_unused();
    ledger_.database().commit();
  });
}

}  // namespace dragon::audit
