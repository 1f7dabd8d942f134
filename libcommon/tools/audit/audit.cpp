#include "tools/audit/audit.h"

#include "tools/audit/likely_moves.h"
#include "tools/audit/reading.h"
#include "tools/audit/reconciler.h"
#include "tools/audit/repair_log.h"

namespace dragon::audit {
namespace {

// Of the time that --for allows, the most that goes to the listing, unless nothing old is read.
constexpr double kListingShare = 0.75;
// Of the time that is then left, the most that goes to urgent files while old ones wait. It is
// under a half, since changing over takes some time too.
constexpr double kUrgentShare = 0.45;

// One listing, and the reading that follows it.
class Round {
 public:
  Round(const Context& context, RunState& state) : context_(context), state_(state) {}

  // Returns whether the listing came to its end.
  bool run() {
    std::optional<ReadQueue> queue(std::in_place, context_);
    const ListingEnd listing =
        list_tree(context_, end_of_listing(),
                  [&](const Entry& entry, const File& file) { offer(*queue, entry, &file); });
    const bool is_applied = listing != ListingEnd::cut_short &&
                            reconcile(context_, listing, state_,
                                      [&](const Entry& entry) { offer(*queue, entry, nullptr); });
    save_run(context_.ledger.database(), state_.record);
    context_.ledger.database().commit();
    if (!is_applied || listing != ListingEnd::whole)
      fill(queue.emplace(context_), [](const Entry& /*entry*/) { return true; });
    read(*queue);
    if (queue->urgent_files() != 0 && is_applied) follow_likely_moves(context_);
    return listing != ListingEnd::cut_short;
  }

 private:
  // What is accepted must be as it is now, so that takes a whole listing.
  std::optional<Clock::time_point> end_of_listing() const {
    if (!settings_.window || !settings_.accepted.empty()) return {};
    return settings_.window->time_at(settings_.is_quick ? 1 : kListingShare);
  }

  void offer(ReadQueue& queue, const Entry& entry, const File* listed) {
    const bool is_due = is_urgent(entry) || (!settings_.is_quick && !was_read_in_this_run(entry));
    if (is_due && !state_.attempted.contains(entry.path)) queue.add(entry, listed);
  }

  bool was_read_in_this_run(const Entry& entry) const {
    return entry.verified >= context_.start && entry.verified <= milliseconds_now();
  }

  void fill(ReadQueue& queue, const std::function<bool(const Entry&)>& is_wanted) {
    context_.ledger.for_each([&](const Entry& entry) {
      const bool is_there =
          !is_listing(entry.pending) && (!is_absent(entry) || entry.pending != Pending::nothing);
      if (is_there && is_wanted(entry)) offer(queue, entry, nullptr);
    });
  }

  // If the urgent files need more than their share, the old ones come next, and the urgent ones get
  // whatever time those leave.
  void read(ReadQueue& queue) {
    std::optional<Clock::time_point> urgent_until;
    if (settings_.window && queue.old_files() != 0)
      urgent_until = Window{Clock::now(), settings_.window->end}.time_at(kUrgentShare);
    if (read_files(context_, state_, queue, urgent_until)) return;
    for (const bool urgent : {false, true}) {
      if (settings_.is_time_up()) return;
      ReadQueue rest(context_);
      fill(rest, [&](const Entry& entry) { return is_urgent(entry) == urgent; });
      read_files(context_, state_, rest);
    }
  }

  const Context& context_;
  RunState& state_;
  const AuditSettings& settings_ = context_.settings;
};

}  // namespace

void audit(const Context& context) {
  Database& database = context.ledger.database();
  context.ledger.journal().keep_paths_from(context.prefix.size());
  RunState state{{.started = context.start}};
  if (Round(context, state).run() && state.wants_listing && !context.settings.is_time_up()) {
    AuditSettings quick = context.settings;
    quick.is_quick = true;
    quick.accepted.clear();
    const Context again{context.ledger, quick,          context.events,
                        context.log,    context.prefix, context.start};
    Round(again, state).run();
  }
  RepairLog(database).erase_unused();
  state.record.ended = milliseconds_now();
  save_run(database, state.record);
  database.checkpoint();
}

}  // namespace dragon::audit
