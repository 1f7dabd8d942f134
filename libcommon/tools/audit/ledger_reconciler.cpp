#include "tools/audit/ledger_reconciler.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace dragon::audit {
namespace {

class LedgerReconciler {
 public:
  LedgerReconciler(Ledger& ledger, const AuditSettings& settings, const AuditEvents& events,
                   i64 now)
      : ledger_(ledger), settings_(settings), events_(events), now_(now) {}

  void run(const OnPresent& on_present, Log& log) {
    const Root here;
    Walk walk(here, settings_.walk);
    bool has_files = false;
    const auto note_all = [&](const std::function<std::optional<Entry>(const std::string&)>& find) {
      while (const std::optional<Walk::Item> item = walk.next()) {
        const auto* failure = std::get_if<Failure>(&*item);
        if (settings_.is_time_up() && failure != nullptr &&
            failure->error.kind == InputError::Kind::timed_out)
          throw Error(failure->path, failure->error.text() + "; nothing was changed");
        if (settings_.is_time_up())
          throw UsageError("--for",
                           "that is too short even to list the files; nothing was changed");
        if (failure != nullptr) {
          note_failure(*failure);
        } else if (const File& file = std::get<File>(*item); !events_.is_own_output(file, here)) {
          const std::string path = file.path.substr(prefix_.size());
          on_present(note_file(path, file, find(path)), file);
          has_files = true;
        }
      }
    };
    walk.add(prefix_);  // With its slash, the root itself is never excluded.
    note_all([&](const std::string& path) { return advance_to(path); });
    while (const Entry* entry = peek()) note_unseen(*entry);
    walk.start_second_pass();
    note_all([&](const std::string& path) { return ledger_.find(path); });

    for (const auto& [path, error] : unreadable_) {
      if (!has_files && error.kind == InputError::Kind::timed_out)
        throw Error(prefix_ + path, error.text() + "; nothing was changed");
    }
    if (!has_files && !is_first_run_)
      throw Error(settings_.root,
                  "it has no files any more; is its disk mounted? Nothing was changed");
    if (!has_files) log.message(settings_.root, "it has no files to audit yet");
    for (const std::string& path : settings_.accepted) {
      if (!used_acceptances_.contains(path))
        throw UsageError("--accept " + prefix_ + path,
                         "there is no finding for it; nothing was changed");
    }
  }

 private:
  const Entry* peek() {
    if (known_used_ == known_.size() && !known_.empty()) {
      known_ = ledger_.entries_after(known_.back().path);
      known_used_ = 0;
    }
    return known_.empty() ? nullptr : &known_[known_used_];
  }

  void note_failure(const Failure& failure) {
    if (failure.path.size() <= prefix_.size())
      throw Error(settings_.root, failure.error.text() + "; nothing was changed");
    if (failure.error.is_absence()) return;
    const std::string path = failure.path.substr(prefix_.size());
    unreadable_.emplace(path, failure.error);
    if (failure.error.kind == InputError::Kind::timed_out || !ledger_.find(path))
      events_.on_file_status(FileStatus::unreadable, path, failure.error.text());
  }

  // The first pass of the walk is in the same order as the ledger.
  std::optional<Entry> advance_to(const std::string& path) {
    while (peek() != nullptr && peek()->path < path) note_unseen(*peek());
    if (peek() == nullptr || peek()->path != path) return {};
    return known_[known_used_++];
  }

  Entry note_file(const std::string& path, const File& file, std::optional<Entry> known) {
    if (!known) {
      Entry entry{path, {file.identity.size, file.identity.modified}, now_};
      if (!is_first_run_ && settings_.failing.contains(FileStatus::added))
        entry.finding = FileStatus::added;
      ledger_.put(entry);
      return entry;
    }
    if (is_accepted(*known)) {
      change(path, [&](Entry& whole) {
        accept(whole, FileStat::of(file.identity), milliseconds_now());
        known = whole;
      });
    }
    return std::move(*known);
  }

  // A file that lies under a directory that cannot be read is not missing.
  void note_unseen(const Entry& entry) {
    ++known_used_;
    for (size_t end = entry.path.size(); !unreadable_.empty() && end != std::string::npos;
         end = entry.path.rfind('/', end - 1)) {
      const auto hidden = unreadable_.find(entry.path.substr(0, end));
      if (hidden == unreadable_.end()) continue;
      // A timeout says nothing of the file, so it keeps its record.
      if (hidden->second.kind == InputError::Kind::timed_out) return;
      return change(entry.path,
                    [&](Entry& whole) { note_unreadable(whole, hidden->second.text()); });
    }
    // To drop a newly missing file, --accept must name it, not its directory.
    const bool is_named = std::ranges::count(settings_.accepted, entry.path) != 0;
    const bool is_covered = is_accepted(
        {.path = entry.path, .finding = is_named ? FileStatus::missing : entry.finding});
    if ((is_covered && (is_named || is_absent(entry))) || entry.finding == FileStatus::added) {
      ledger_.journal().forget(prefix_ + entry.path);
      ledger_.erase(entry.path);
    } else if (!is_absent(entry)) {
      change(entry.path, [](Entry& whole) { note_absence(whole); });
    }
  }

  bool is_accepted(const Entry& entry) {
    bool is_covered = false;
    for (const std::string& path : settings_.accepted) {
      if (entry.finding == FileStatus::ok || !AuditSettings::covers(path, entry.path)) continue;
      used_acceptances_.insert(path);
      is_covered = true;
    }
    return is_covered;
  }

  void change(const std::string& path, const std::function<void(Entry&)>& how) {
    Entry entry = ledger_.at(path);
    how(entry);
    ledger_.put(entry);
  }

  Ledger& ledger_;
  const AuditSettings& settings_;
  const AuditEvents& events_;
  i64 now_;
  std::string prefix_ = settings_.prefix();

  std::vector<Entry> known_ = ledger_.entries_after("");
  size_t known_used_ = 0;
  bool is_first_run_ = known_.empty();
  std::map<std::string, InputError> unreadable_;
  std::set<std::string> used_acceptances_;
};

}  // namespace

void reconcile(Ledger& ledger, const AuditSettings& settings, const AuditEvents& events, i64 now,
               Log& log, const OnPresent& on_present) {
  LedgerReconciler(ledger, settings, events, now).run(on_present, log);
}

}  // namespace dragon::audit
