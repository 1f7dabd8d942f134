// The command line of dragon-audit.
#pragma once

#include "cli/progress.h"
#include "formats/manifest/expectations.h"
#include "tools/audit/repairer.h"
#include "tools/audit/summary_formats.h"

namespace dragon {

struct AuditOptions {
  enum class Mode { audit, summary, manifest, undo };

  Mode mode = Mode::audit;
  audit::AuditSettings audit;
  std::string database;
  bool may_create = true;
  std::optional<DigestSpec> algorithm;
  ManifestSettings imports;
  audit::RepairSettings repair;
  std::vector<std::string> undone;  // Beneath the root.

  std::optional<Seconds> overdue;
  audit::SummaryFormat format = audit::SummaryFormat::text;
  std::optional<std::string> output;
  bool verbose = false;
  bool groups_missing = false;
  ProgressStyle progress;
};

// Nullopt after --help or --version. Throws UsageError.
std::optional<AuditOptions> parse_audit_options(int argc, const char* const* argv);

// Whether it has --format nagios, even if it cannot be parsed.
bool asks_for_plugin_output(int argc, const char* const* argv);

}  // namespace dragon
