#include <fmt/core.h>

#include "base/error.h"
#include "base/io_watchdog.h"
#include "base/text.h"
#include "cli/progress.h"
#include "cli/split_options.h"
#include "cli/tool.h"
#include "cli/worker_options.h"
#include "tools/audit/audit.h"
#include "tools/audit/findings.h"

namespace dragon {
namespace {

using audit::FileStatus;

CommandLine::Text help_text() {
  return {"dragon-audit", "DIR --db FILE",
          "Record the files under DIR, and on later runs find those that have rotted or gone.\n"
          "It is silent, with exit 0, when all is well.\n"
          "Algorithms: blake3 sha256 md5\n" +
              WorkerOptions::help(),
          "  dragon-audit /data --db /var/lib/dragon/data.db --for 6h --overdue 30d --rate 200M\n"
          "  dragon-audit /data --db data.db --accept /data/reports/old.pdf\n"
          "  dragon-audit /data --db data.db --summary\n"};
}

struct Request {
  audit::AuditSettings audit;
  std::string database;
  std::optional<DigestSpec> algorithm;
  std::optional<Seconds> overdue;
  bool is_json = false;
  bool verbose = false;
  ProgressStyle progress;
  bool summary = false;
  bool manifest = false;
};

// Makes an --accept path relative to `root`. It may be given as printed, or already relative.
std::string beneath_root(const Value& value, const std::string& root) {
  const std::string text = unescape_line(value.path()).value_or(value.text);
  const std::string path = tidy_directory(text);
  const std::string top = tidy_directory(root);
  if (path == top) return "";
  if (is_beneath(path, top)) return path.substr(top.size() + 1);
  const std::string within = tidy_directory(root + "/" + text);
  if (value.text.starts_with('/') || !is_beneath(within, top))
    value.refuse("it is not under " + root);
  return within.substr(top.size() + 1);
}

std::optional<Request> parse_options(int argc, const char* const* argv) {
  CommandLine line(help_text());
  Request request;
  audit::AuditSettings& audit = request.audit;
  WorkerOptions workers;
  SplitOptions split;
  ProgressOption progress;
  std::optional<std::string> database, algorithm, duration, overdue, format;
  std::vector<std::string> fail_on, accepted;
  line.section("Auditing");
  line.option("--db", "FILE", database, "the database, which the first run makes");
  line.option("--for", "DURATION", duration, "stop after this long; the next run carries on");
  line.option("--overdue", "DURATION", overdue, "fail if some data has gone unverified this long");
  line.flag("--quick", audit.is_quick, "read only what is new or modified");
  line.repeatable("--fail-on", "new,modified,moved,missing,unreadable,corrupt", fail_on,
                  "default: the last three");
  line.repeatable("--accept", "FILE", accepted, "take this file, or all under it, as it is now");
  line.choices("NAME", {"blake3", "sha256", "md5"});
  line.option("-a,--algorithm", "NAME", algorithm, "for a new database (default blake3)");
  line.repeatable("--exclude", "GLOB", split.excludes, "leave out matching files and directories");
  line.flag("-x,--one-file-system", split.one_file_system,
            "do not descend into other file systems");
  line.option("--block-size", "SIZE", split.block_size,
              "as for dragon-split; it does not change what is stored");
  line.section("Output");
  line.option("--format", "text|jsonl", format, "default text: CLASS<tab>PATH<tab>detail");
  line.flag("-v,--verbose", request.verbose, "print every file's class, and not only what fails");
  progress.declare(line);
  line.flag("--summary", request.summary,
            "only print the coverage, oldest verification and findings");
  line.flag("--manifest", request.manifest, "only print the good digests, as dragon-hash would");
  workers.declare(line);
  workers.declare_reading(line);
  const auto operands = line.parse(argc, argv);
  if (!operands) return {};

  if (operands->size() != 1 || !database)
    throw UsageError("usage", "give one DIR and --db FILE; see dragon-audit --help");
  if (request.summary + request.manifest + !accepted.empty() > 1)
    throw UsageError("usage", "give only one of --summary, --manifest and --accept");
  if (request.manifest) line.refuse({"--overdue"}, "its line would spoil the manifest");
  // Ignoring these options would let the user believe that files are being verified.
  if (request.summary || request.manifest)
    line.refuse({"--for", "--quick", "--fail-on"}, "--summary and --manifest read no file");
  audit.root = Value{"DIR", operands->front()}.path();
  if (audit.root == "-") audit.root = "./-";
  request.database = Value{"--db", *database}.path();
  const SplitSettings splitting = split.resolve(*operands);
  audit.walk = splitting.walk;
  audit.block_bytes = splitting.block_bytes;
  audit.workers = workers.resolve();
  audit.workers.is_direct = true;
  audit.workers.ignore_shares();
  audit.walk.threads = audit.workers.walk_threads();
  if (duration) audit.deadline = Clock::now() + ticks(Value{"--for", *duration}.duration());
  if (audit.deadline) IoWatchdog::set_deadline(*audit.deadline);
  if (overdue) request.overdue = Value{"--overdue", *overdue}.duration();
  if (!fail_on.empty()) audit.failing.clear();
  for (Value name : split_at_commas(values_of("--fail-on", fail_on))) {
    name.text = to_lower(name.text);
    audit.failing.insert(static_cast<FileStatus>(
        1 + name.choice({"new", "modified", "moved", "missing", "unreadable", "corrupt"})));
  }
  for (const Value& path : values_of("--accept", accepted))
    audit.accepted.push_back(beneath_root(path, audit.root));
  audit.is_quick |= !accepted.empty();
  if (algorithm) {
    // Only these can resume in mid-file. With another, --for might never finish a large file.
    Value{"-a", *algorithm}.choice({"blake3", "sha256", "md5"});
    request.algorithm = spec_named(*algorithm);
  }
  request.is_json = Value{"--format", format.value_or("text")}.choice({"text", "jsonl"}) == 1;
  request.progress = progress.resolve();
  return request;
}

// Returns whether anything fails.
bool audit_and_print(const Request& request, audit::Ledger& ledger, audit::Printer& printer,
                     Output& output, Log& log) {
  const audit::FileStatuses& failing = request.audit.failing;
  ProgressDisplay display(log, request.progress);
  display.clear_before_writing_to(output);
  bool fails = false;
  const audit::AuditEvents events{
      [&](FileStatus seen, const std::string& path, const std::string& detail) {
        const bool is_failure = seen != FileStatus::added && failing.contains(seen);
        if (is_failure || request.verbose)
          printer.print(audit::kStatusNames[static_cast<size_t>(seen)], path, detail);
        fails |= is_failure;
      },
      [&](const Progress& progress) {
        output.flush();
        display.update(progress);
      },
      [&](const File& file, const Root& root) {
        return ledger.database().is(file, root) || output.is(file, root);
      }};
  audit::audit(ledger, request.audit, events, log);
  return printer.print_findings(ledger, failing, request.verbose) || fails;
}

ExitCode run(int argc, const char* const* argv, Log& log) {
  const std::optional<Request> request = parse_options(argc, argv);
  if (!request) return ExitCode::success;
  const bool only_prints = request->summary || request->manifest;
  if (const Root root(request->audit.root, Root::Absolute::as_they_are);
      root.error() && !only_prints)
    throw Error(root.error()->text(), "nothing was changed");

  Output output("-");
  audit::Ledger ledger(request->database, request->algorithm,
                       !only_prints && request->audit.accepted.empty());
  audit::Printer printer(request->audit.prefix(), request->is_json, output);
  bool fails = false;
  if (request->summary) {
    printer.print_summary(ledger);
  } else if (!request->manifest) {
    fails = audit_and_print(*request, ledger, printer, output, log);
  } else if (const u64 left_out = printer.print_manifest(ledger); left_out != 0) {
    log.message(request->database,
                fmt::format("the manifest is incomplete; files not read yet: {}", left_out));
    fails = true;
  }
  if (request->overdue) fails |= printer.print_overdue(ledger, *request->overdue);
  output.commit();
  return fails ? ExitCode::some_files_failed : ExitCode::success;
}

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  return dragon::run_tool("dragon-audit",
                          [&](dragon::Log& log) { return dragon::run(argc, argv, log); });
}
