#include "tools/audit/reconciler.h"

#include "tools/audit/acceptor.h"
#include "tools/audit/changes.h"
#include "tools/audit/mass_change.h"
#include "tools/audit/renames.h"
#include "tools/audit/rules.h"

namespace dragon::audit {
namespace {

class Reconciler {
 public:
  Reconciler(const Context& context, RunState& run, const Ledger::Visitor& on_changed)
      : context_(context), run_(run), on_changed_(on_changed) {}

  bool reconcile(ListingEnd listing) {
    const bool is_pieced_together = listing == ListingEnd::pieced_together;
    if (is_pieced_together) check_old_names(context_);
    const u64 recorded = limit_ ? ledger_.count_present() : 0;
    const bool is_applied = ledger_.database().try_changes([&] {
      const Overwritten overwritten = follow_renames(context_);
      if (is_pieced_together) postpone_possible_renames(context_);
      return !limit_ || !is_mass_change(*limit_, recorded, overwritten);
    });
    state_.unreadable_places = 0;
    changes_.for_each([&](const Change& change) {
      if (change.kind == Change::Kind::failure) return report_failure(change);
      is_applied ? apply(change) : hold_back(change);
    });
    if (is_applied) {
      acceptor_.finish();
    } else if (!context_.settings.accepted.empty()) {
      context_.log.message(context_.settings.root,
                           "nothing was accepted; --accept must first cover its mass change, "
                           "once that has been reported");
    }
    changes_.clear();
    state_.has_listed = true;
    state_.next_path.clear();
    ledger_.set_state(state_);
    return is_applied;
  }

 private:
  // One that is open stays so until --accept covers enough of it to bring the rest under its limit.
  bool is_mass_change(double limit, u64 recorded, const Overwritten& overwritten) {
    const auto is_for_all_findings = [](const Acceptance& acceptance) {
      return !acceptance.is_only_for_missing;
    };
    const bool was_open = !state_.mass_change.empty();
    if (was_open && std::ranges::any_of(context_.settings.accepted, is_for_all_findings) &&
        !count_changes(context_, {recorded, overwritten.unaccepted_files}, true).exceeds(limit)) {
      state_.mass_change.clear();
      acceptor_.include_mass_change();
      return false;
    }
    const ChangeCount count = count_changes(context_, {recorded, overwritten.files}, false);
    if (!count.exceeds(limit)) return was_open;
    state_.mass_change = count.text();
    state_.mass_change_limit = limit;
    return true;
  }

  void report_failure(const Change& change) {
    ++state_.unreadable_places;
    if (run_.unreadable_places.contains(change.path)) return;
    run_.unreadable_places.add(change.path);
    context_.events.on_file_status(FileStatus::unreadable, change.path, change.detail);
  }

  // Keeps a file that has been edited or has gone from being read, and so its digest from being
  // replaced.
  void hold_back(const Change& change) {
    std::optional<Entry> entry = ledger_.find(change.path);
    if (!entry || entry->pending == Pending::listing ||
        (change.kind == Change::Kind::present && !needs_reading(*entry, change.seen)))
      return;
    entry->pending = Pending::listing;
    ledger_.put(*entry);
  }

  void apply(const Change& change) {
    std::optional<Entry> entry = ledger_.find(change.path);
    if (change.kind == Change::Kind::present) {
      if (entry) acceptor_.accept_present(*entry, change.seen);
      apply_presence(entry ? std::move(*entry) : new_entry(change), change);
    } else if (entry && change.kind == Change::Kind::gone) {
      apply_absence(std::move(*entry));
    } else if (entry) {
      note_unreadable(*entry, change.detail);
      entry->listed_stamp = 0;
      ledger_.put(*entry);
    }
  }

  Entry new_entry(const Change& change) const {
    const bool fails = state_.has_listed && context_.settings.failing.contains(FileStatus::added);
    return {.path = change.path,
            .verified = context_.start,
            .finding = fails ? FileStatus::added : FileStatus::ok};
  }

  void apply_presence(Entry entry, const Change& change) {
    if (!change.detail.empty()) note_rename(entry, change.detail);
    note_listing(entry, change.seen, change.listed_stamp);
    entry.handle = change.handle;
    ledger_.put(entry);
    on_changed_(entry);
  }

  void note_rename(Entry& entry, const std::string& old_path) {
    const std::string detail = "from " + context_.prefix + old_path;
    run_.renamed.add(entry.path);
    if (!note_move(entry, detail, context_.settings.failing))
      context_.events.on_file_status(FileStatus::moved, entry.path, detail);
  }

  void apply_absence(Entry entry) {
    if (acceptor_.accept_absent(entry) || entry.finding == FileStatus::added) {
      ledger_.erase(entry.path);
    } else if (!is_absent(entry) || entry.pending != Pending::nothing) {
      note_absence(entry);
      ledger_.put(entry);
    }
  }

  const Context& context_;
  RunState& run_;
  const Ledger::Visitor& on_changed_;
  Ledger& ledger_ = context_.ledger;
  Changes changes_{ledger_.database()};
  Acceptor acceptor_{context_};
  TreeState state_ = ledger_.state();
  std::optional<double> limit_ =
      state_.mass_change.empty()
          ? context_.settings.changed_share_max
          : context_.settings.changed_share_max.value_or(state_.mass_change_limit);
};

}  // namespace

bool reconcile(const Context& context, ListingEnd listing, RunState& run,
               const Ledger::Visitor& on_changed) {
  return Reconciler(context, run, on_changed).reconcile(listing);
}

}  // namespace dragon::audit
