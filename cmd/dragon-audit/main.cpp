#include <list>

#include "base/error.h"
#include "base/io_watchdog.h"
#include "cli/tool.h"
#include "options.h"
#include "tools/audit/audit.h"
#include "tools/audit/findings.h"
#include "tools/audit/import.h"

namespace dragon {
namespace {

using Access = Database::Access;
using audit::FileStatus;
using audit::SummaryFormat;

ExitCode exit_code_for(bool fails) {
  return fails ? ExitCode::some_files_failed : ExitCode::success;
}

audit::PrinterSettings printer_settings(const AuditOptions& options) {
  return {options.audit.root, options.audit.prefix(), options.format == SummaryFormat::jsonl,
          options.groups_missing};
}

void require_algorithm(const AuditOptions& options, const audit::Ledger& ledger) {
  const DigestSpec& stored = ledger.recipe()->specs[0];
  if (options.algorithm && options.algorithm != stored)
    throw UsageError(options.database, "its digests are " + std::string(name_of(stored)) +
                                           ", and that cannot change");
}

ExitCode print_manifest(const AuditOptions& options, Log& log) {
  audit::Ledger ledger(options.database, Access::read);
  require_algorithm(options, ledger);
  Output output("-");
  const u64 left_out = audit::Printer(printer_settings(options), ledger, output).print_manifest();
  output.commit();
  const std::string gap = !ledger.state().has_listed ? "the first listing is not finished"
                          : left_out != 0 ? "files not read yet: " + std::to_string(left_out)
                                          : "";
  if (!gap.empty()) log.message(options.database, "the manifest is incomplete; " + gap);
  return exit_code_for(!gap.empty());
}

// A monitoring system must never be left with an earlier summary, so a failure replaces it too.
ExitCode print_summary(const AuditOptions& options) {
  if (options.output)
    refuse_to_overwrite({options.database, options.database + "-wal"}, *options.output);
  const audit::SummaryStyle style{options.format, options.audit.root, options.output.has_value()};
  Output output(options.output.value_or("-"));
  output.share_with_readers();
  std::optional<audit::Ledger> ledger;
  audit::Summary summary;
  try {
    require_algorithm(options, ledger.emplace(options.database, Access::read));
    summary = audit::summarise(*ledger, options.overdue);
  } catch (const Error& error) {
    if (options.output || options.format == SummaryFormat::prometheus)
      output.commit(audit::format_failure(error.what(), style));
    throw;
  }
  output.write(audit::format_summary(summary, style));
  if (summary.overdue && options.format <= SummaryFormat::jsonl)
    audit::Printer(printer_settings(options), *ledger, output)
        .print("OVERDUE", summary.overdue->path, summary.overdue->detail);
  output.commit();
  return options.format == SummaryFormat::nagios
             ? static_cast<ExitCode>(audit::plugin_status(summary))
             : exit_code_for(summary.overdue.has_value());
}

// A run that changes the database: an audit, perhaps with imports and repairs, or an --undo.
class AuditRun {
 public:
  AuditRun(const AuditOptions& options, Log& log) : options_(options), log_(log) {
    require_algorithm(options_, ledger_);
    display_.clear_before_writing_to(output_);
  }

  ExitCode run() {
    if (options_.mode == AuditOptions::Mode::undo) {
      undo();
    } else {
      require_backups();
      for (audit::Importer& importer : importers_) importer.import_into(ledger_, context_.start);
      audit::audit(context_);
      print_findings();
    }
    output_.commit();
    return exit_code_for(fails_);
  }

 private:
  std::list<audit::Importer> open_manifests() {
    std::list<audit::Importer> importers;
    for (const std::string& name : options_.imports.manifests) {
      ManifestSettings reading = options_.imports;
      reading.manifests = {name};
      importers.emplace_back(std::move(reading), options_.audit, log_);
    }
    return importers;
  }

  DigestSpec algorithm_for_new_ledger() {
    return options_.algorithm   ? *options_.algorithm
           : importers_.empty() ? DigestSpec()
                                : importers_.front().algorithm();
  }

  // An unfinished repair needs no backup, and must not wait for one.
  void require_backups() {
    for (const std::string& directory : options_.repair.backups) {
      const Root root(directory, Root::Absolute::as_they_are);
      if (root.error() && !audit::RepairLog(ledger_.database()).has_unfinished())
        throw UsageError("--repair-from", root.error()->text());
    }
  }

  void on_file_status(FileStatus seen, const std::string& path, const std::string& detail) {
    const bool is_failure = seen != FileStatus::added && options_.audit.failing.contains(seen);
    if (is_failure || options_.verbose) printer_.print(name_of(seen), path, detail);
    fails_ |= is_failure;
  }

  void print_findings() {
    if (const std::string& detail = ledger_.state().mass_change; !detail.empty()) {
      printer_.print("MASS-CHANGE", "", detail);
      fails_ = true;
    }
    if (options_.repair.backups.empty()) {
      ledger_.for_each_finding([&](const audit::Entry& entry) {
        const bool is_unfinished =
            audit::RepairLog(ledger_.database()).unfinished_repair_of(entry).has_value();
        print_finding(entry, {.is_failure = is_unfinished,
                              .remark = is_unfinished ? "its repair is not finished" : ""});
      });
    } else {
      repair();
    }
    printer_.end_group();
    if (!options_.overdue) return;
    if (const auto overdue = audit::summarise(ledger_, options_.overdue).overdue) {
      printer_.print("OVERDUE", overdue->path, overdue->detail);
      fails_ = true;
    }
  }

  void print_finding(const audit::Entry& entry, const audit::RepairResult& result) {
    const bool is_failure = result.is_failure || audit::fails(entry, options_.audit.failing);
    if (is_failure || options_.verbose) printer_.print_finding(entry, result.remark);
    fails_ |= is_failure;
  }

  void repair() {
    IoWatchdog::set_deadline(Clock::time_point::max());
    for (const std::string& path : options_.repair.forced) {
      if (!ledger_.find(path))
        log_.message("--force " + context_.prefix + path, "it is not a recorded file");
    }
    audit::Repairer(context_, options_.repair)
        .repair_all([&](const audit::Entry& entry, const audit::RepairResult& result) {
          result.is_repaired ? printer_.print("REPAIRED", entry.path)
                             : print_finding(entry, result);
          output_.flush();
        });
  }

  void undo() {
    audit::Repairer repairer(context_, options_.repair);
    for (const std::string& path : options_.undone) {
      const std::optional<std::string> reason = repairer.undo(path);
      reason ? log_.message(context_.prefix + path, "not undone: " + *reason)
             : printer_.print("UNDONE", path);
      output_.flush();
      fails_ |= reason.has_value();
    }
    ledger_.database().checkpoint();
  }

  const AuditOptions& options_;
  Log& log_;
  Output output_{"-"};
  std::list<audit::Importer> importers_ = open_manifests();
  audit::Ledger ledger_{options_.database,
                        options_.repair.is_dry_run ? Access::dry_run
                        : options_.may_create&& options_.mode == AuditOptions::Mode::audit
                            ? Access::create
                            : Access::write,
                        [this] { return algorithm_for_new_ledger(); }};
  audit::Printer printer_{printer_settings(options_), ledger_, output_};
  ProgressDisplay display_{log_, options_.progress};
  audit::AuditEvents events_{std::bind_front(&AuditRun::on_file_status, this),
                             [this](const Progress& progress) {
                               output_.flush();
                               display_.update(progress);
                             },
                             [this](const File& file, const Root& root) {
                               return ledger_.database().is(file, root) || output_.is(file, root);
                             }};
  audit::Context context_{ledger_, options_.audit, events_, log_};
  bool fails_ = false;
};

ExitCode run(int argc, const char* const* argv, Log& log) {
  const std::optional<AuditOptions> options = parse_audit_options(argc, argv);
  if (!options) return ExitCode::success;
  if (options->mode == AuditOptions::Mode::summary) return print_summary(*options);
  if (options->mode == AuditOptions::Mode::manifest) return print_manifest(*options, log);
  if (options->audit.window) IoWatchdog::set_deadline(options->audit.window->end);
  if (const Root root(options->audit.root, Root::Absolute::as_they_are); root.error())
    throw Error(root.error()->text(), "nothing was changed");
  return AuditRun(*options, log).run();
}

// A monitoring system shows only standard output, so that is where an error goes.
ExitCode run_as_plugin(int argc, const char* const* argv, Log& log) try {
  return run(argc, argv, log);
} catch (const Error& error) {
  Output("-").commit(audit::format_failure(error.what(), {SummaryFormat::nagios}));
  return static_cast<ExitCode>(PluginStatus::unknown);
}

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  using namespace dragon;
  const bool is_plugin = asks_for_plugin_output(argc, argv);
  return run_tool(
      "dragon-audit", [&](Log& log) { return (is_plugin ? run_as_plugin : run)(argc, argv, log); },
      is_plugin ? static_cast<ExitCode>(PluginStatus::unknown) : ExitCode::error);
}
