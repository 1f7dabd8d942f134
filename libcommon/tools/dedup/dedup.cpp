#include "tools/dedup/dedup.h"

#include "tools/dedup/listing.h"
#include "tools/dedup/mapping.h"
#include "tools/dedup/reading.h"
#include "tools/dedup/sharing.h"

namespace dragon::dedup {
namespace {

// A plan is made again when a source drops out. What is left after this many is for the next run.
constexpr int kPlansMax = 4;

// Btrfs keeps shared blocks for snapshots that no map shows, so those are no part of a lower bound.
void predict(Context& context, Plan& plan, Releases& releases) {
  Report& report = context.report;
  report.already_shared_bytes = plan.shared_spare_bytes();
  for (size_t index = 0; index < context.file_systems.all().size(); ++index) {
    plan.for_each_match(index, [&](const Match& match) {
      releases.add(index, match, plan.parts_to_release(match));
    });
    const u64 shared_bytes = releases.shared_bytes_freed(index);
    report.already_shared_bytes -= shared_bytes;
    if (context.settings.is_dry_run && !context.file_system(index).frees_only_whole_extents)
      report.reclaimed_bytes += shared_bytes;
  }
}

}  // namespace

Report deduplicate(const Settings& settings, const Hooks& hooks, Log& log) {
  Context context(settings, hooks, log);
  const std::unique_ptr<State> state =
      settings.state ? std::make_unique<State>(*settings.state, settings.chunk_bytes) : nullptr;
  list_candidates(context, [&](const File& file, const Root& root) {
    return hooks.is_own_output(file, root) || (state && state->is(file, root));
  });
  map_candidates(context);
  read_candidates(context, state.get());
  if (state) state->commit();

  Plan plan(context);
  Releases releases(context);
  plan.make();
  predict(context, plan, releases);
  if (!settings.is_dry_run) {
    releases.clear();
    for (int plans = 1; share_matches(context, plan, releases, state.get(), plans == kPlansMax);
         ++plans)
      plan.make();
  }
  if (state) state->close();

  for (size_t index = 0; index < context.file_systems.all().size(); ++index)
    context.report.reclaimed_bytes += releases.unshared_bytes_freed(index);
  context.report.shared_files = releases.files();
  if (hooks.on_shared) {
    releases.for_each_pair([&](FileNumber destination, FileNumber source, u64 bytes) {
      hooks.on_shared(context.catalogue.file(destination).path, context.catalogue.file(source).path,
                      bytes);
    });
  }
  return std::move(context.report);
}

}  // namespace dragon::dedup
