// The fuzz target for the databases of dragon-audit, and of --state in dragon-diff and
// dragon-dedup.
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "fuzz/fuzz.h"
#include "tools/audit/repair_log.h"
#include "tools/audit/summary_formats.h"
#include "tools/dedup/state.h"
#include "tools/diff/state.h"

namespace dragon::fuzz {
namespace {

constexpr const char* kDatabase = "fuzzed.db";

void read_audit() {
  audit::Ledger ledger(kDatabase, Database::Access::dry_run);
  format_summary(summarise(ledger, Seconds(60)), {});
  audit::RepairLog repairs(ledger.database());
  ledger.for_each([&](const audit::Entry& entry) {
    if (const std::optional<audit::RepairRecord> repair = repairs.repair_of(entry))
      repairs.for_each_patch(repair->id, {0, kGiB}, [](const audit::Patch& /*patch*/) {});
  });
}

}  // namespace

void database(Input input) {
  // The last byte of SQLite's application id tells the kinds apart.
  constexpr size_t kKindOffset = 71;
  if (input.size() <= kKindOffset) return;
  std::filesystem::remove(std::string(kDatabase) + "-wal");
  std::ofstream(kDatabase) << as_text(input);
  const auto is = [&](Database::Kind kind) { return input[kKindOffset] == static_cast<u8>(kind); };
  if (is(Database::Kind::diff_state)) {
    diff::State(kDatabase, true).has_match("./sub/numbers", {});
  } else if (is(Database::Kind::dedup_state)) {
    dedup::State state(kDatabase, 0);
    state.load({}, [](u64 /*offset*/, std::string_view /*digests*/) {});
    state.close();
  } else {
    read_audit();
  }
}

}  // namespace dragon::fuzz
