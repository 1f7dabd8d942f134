#include "options.h"

#include "base/error.h"
#include "cli/recipe_options.h"
#include "cli/split_options.h"
#include "cli/worker_options.h"

namespace dragon {
namespace {

using Mode = AuditOptions::Mode;

CommandLine::Text help_text() {
  return {"dragon-audit", "DIR --db FILE",
          "Record the files under DIR, and on later runs find those that have rotted or gone.\n"
          "It is silent, with exit 0, when all is well.\n"
          "Algorithms: blake3 sha256 md5\n" +
              WorkerOptions::help(),
          "  dragon-audit /data --db /var/lib/dragon/data.db --for 6h --overdue 30d --rate 200M\n"
          "  dragon-audit /data --db data.db --accept /data/reports/old.pdf\n"
          "  dragon-audit /data --db data.db --quick --repair-from /backup/data\n"
          "  dragon-audit /data --db data.db --summary --overdue 30d --format nagios\n"};
}

// Makes a path relative to `root`. It may be given as printed, or already relative.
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

class AuditParser {
 public:
  std::optional<AuditOptions> parse(int argc, const char* const* argv) {
    declare();
    const auto operands = line_.parse(argc, argv);
    if (!operands) return {};
    if (operands->size() != 1 || !database_)
      throw UsageError("usage", "give one DIR and --db FILE; see dragon-audit --help");
    options_.audit.root = Value{"DIR", operands->front()}.path();
    if (options_.audit.root == "-") options_.audit.root = "./-";
    options_.database = Value{"--db", *database_}.path();
    choose_mode();
    resolve_reading(*operands);
    resolve_auditing();
    resolve_repairs();
    resolve_output();
    if (!is_summary_) line_.refuse({"--output"}, "it is for --summary");
    if (backups_.empty()) line_.refuse({"--dry-run", "--force"}, "it is for --repair-from");
    if (imports_.empty()) line_.refuse({"--zero", "--part-size"}, "it is for --import");
    return std::move(options_);
  }

 private:
  void declare() {
    line_.section("Auditing");
    line_.option("--db", "FILE", database_, "the database, which the first run makes");
    line_.flag("--no-create", is_existing_, "fail if the database is not there");
    line_.option("--for", "DURATION", duration_, "stop after this long; the next run carries on");
    line_.option("--overdue", "DURATION", overdue_,
                 "fail if some data has gone unverified this long");
    line_.flag("--quick", options_.audit.is_quick, "read only what is new or modified");
    line_.repeatable("--fail-on", "new,modified,moved,missing,unreadable,corrupt", fail_on_,
                     "default: the last three");
    line_.option("--max-changed", "PERCENT", changed_max_,
                 "fail, and keep the digests, if more files are modified or gone");
    line_.repeatable("--accept", "FILE", accepted_,
                     "take this file, or all under it, as it is now");
    line_.repeatable("--accept-missing", "FILE", accepted_missing_,
                     "the same, but only for MISSING findings");
    line_.repeatable("--import", "FILE", imports_, "check the files against this manifest, once");
    line_.flag("-z,--zero", options_.imports.null_terminated, "its lines end with NUL");
    line_.option("--part-size", "SIZE", part_size_, "of its S3 digests");
    line_.choices("NAME", {"blake3", "sha256", "md5"});
    line_.option("-a,--algorithm", "NAME", algorithm_,
                 "for a new database (default: the manifest's, or blake3)");
    line_.repeatable("--exclude", "GLOB", split_.excludes,
                     "leave out matching files and directories");
    line_.flag("-x,--one-file-system", split_.one_file_system,
               "do not descend into other file systems");
    line_.option("--block-size", "SIZE", split_.block_size,
                 "as for dragon-split; it does not change what is stored");
    line_.section("Repairing");
    line_.repeatable("--repair-from", "DIR", backups_,
                     "mend damaged files from their copies in DIR");
    line_.flag("--dry-run", options_.repair.is_dry_run, "only say what would be repaired");
    line_.repeatable("--force", "FILE", forced_, "repair it even if it may have been edited");
    line_.repeatable("--undo", "FILE", undone_, "only put back what its last repair overwrote");
    line_.section("Output");
    line_.option("--format", "text|jsonl|nagios|prometheus", format_,
                 "the last two are for --summary");
    line_.flag("-v,--verbose", options_.verbose,
               "print every file's class, and not only what fails");
    line_.flag("--group", options_.groups_missing,
               "one line for a directory that is wholly missing");
    progress_.declare(line_);
    line_.flag("--summary", is_summary_, "only print the coverage, the findings and the last run");
    line_.option("-o,--output", "FILE", output_, "replace this file with the summary");
    line_.flag("--manifest", is_manifest_, "only print the good digests, as dragon-hash would");
    workers_.declare(line_);
    workers_.declare_reading(line_);
  }

  // Ignoring an option would let the user believe that files are being verified or repaired.
  void choose_mode() {
    const bool accepts = !accepted_.empty() || !accepted_missing_.empty();
    if (is_summary_ + is_manifest_ + accepts + !backups_.empty() + !undone_.empty() > 1)
      throw UsageError(
          "usage", "give only one of --summary, --manifest, --accept, --repair-from and --undo");
    options_.mode = is_summary_        ? Mode::summary
                    : is_manifest_     ? Mode::manifest
                    : !undone_.empty() ? Mode::undo
                                       : Mode::audit;
    if (is_manifest_) line_.refuse({"--overdue"}, "its line would spoil the manifest");
    if (options_.mode != Mode::audit)
      line_.refuse({"--for", "--quick", "--fail-on", "--max-changed", "--import", "--group"},
                   options_.mode == Mode::undo ? "--undo audits no file"
                                               : "--summary and --manifest read no file");
    if (options_.mode == Mode::undo) line_.refuse({"--overdue"}, "--undo audits no file");
    options_.may_create = !is_existing_ && !accepts && !options_.repair.is_dry_run &&
                          (backups_.empty() || !imports_.empty());
    options_.audit.is_quick |= accepts;
  }

  void resolve_reading(const std::vector<std::string>& operands) {
    audit::AuditSettings& audit = options_.audit;
    const SplitSettings splitting = split_.resolve(operands);
    audit.walk = splitting.walk;
    audit.block_bytes = splitting.block_bytes;
    audit.workers = workers_.resolve();
    audit.workers.is_direct = true;
    audit.workers.ignore_shares();
    audit.walk.threads = audit.workers.walk_threads();
    if (duration_)
      audit.window = {Clock::now(), Clock::now() + ticks(Value{"--for", *duration_}.duration())};
  }

  void resolve_auditing() {
    audit::AuditSettings& audit = options_.audit;
    if (!fail_on_.empty()) audit.failing.clear();
    for (Value name : split_at_commas(values_of("--fail-on", fail_on_))) {
      name.text = to_lower(name.text);
      audit.failing.insert(static_cast<audit::FileStatus>(
          1 + name.choice({"new", "modified", "moved", "missing", "unreadable", "corrupt"})));
    }
    if (changed_max_) audit.changed_share_max = Value{"--max-changed", *changed_max_}.percentage();
    for (const Value& path : values_of("--accept", accepted_))
      audit.accepted.push_back({beneath_root(path, audit.root)});
    for (const Value& path : values_of("--accept-missing", accepted_missing_))
      audit.accepted.push_back({beneath_root(path, audit.root), true});
    // These are fast on one file, and can resume in the middle of it, as --for needs.
    if (algorithm_)
      options_.algorithm = spec_among({"blake3", "sha256", "md5"}, {"-a", *algorithm_});
    for (const Value& manifest : values_of("--import", imports_))
      options_.imports.manifests.push_back(manifest.path());
    if (part_size_)
      options_.imports.part_bytes =
          Value{"--part-size", *part_size_}.size(limits::kPartBytesMin, limits::kPartBytesMax);
  }

  void resolve_repairs() {
    for (const Value& directory : values_of("--repair-from", backups_))
      options_.repair.backups.push_back(directory.path() +
                                        (directory.text.ends_with('/') ? "" : "/"));
    for (const Value& path : values_of("--force", forced_))
      options_.repair.forced.insert(beneath_root(path, options_.audit.root));
    for (const Value& path : values_of("--undo", undone_))
      options_.undone.push_back(beneath_root(path, options_.audit.root));
  }

  void resolve_output() {
    if (overdue_) options_.overdue = Value{"--overdue", *overdue_}.duration();
    const Value format{"--format", format_.value_or("text")};
    options_.format =
        static_cast<audit::SummaryFormat>(format.choice({"text", "jsonl", "nagios", "prometheus"}));
    if (!is_summary_ && options_.format > audit::SummaryFormat::jsonl)
      format.refuse("it is for --summary");
    if (output_ && *output_ != "-") options_.output = Value{"-o", *output_}.path();
    options_.progress = progress_.resolve();
  }

  CommandLine line_{help_text()};
  AuditOptions options_;
  WorkerOptions workers_;
  SplitOptions split_;
  ProgressOption progress_;
  std::optional<std::string> database_, algorithm_, duration_, overdue_, changed_max_, part_size_,
      format_, output_;
  std::vector<std::string> fail_on_, accepted_, accepted_missing_, imports_, backups_, forced_,
      undone_;
  bool is_existing_ = false;
  bool is_summary_ = false;
  bool is_manifest_ = false;
};

}  // namespace

std::optional<AuditOptions> parse_audit_options(int argc, const char* const* argv) {
  return AuditParser().parse(argc, argv);
}

bool asks_for_plugin_output(int argc, const char* const* argv) {
  const std::vector<std::string_view> arguments(argv, argv + argc);
  const auto are_format_and_nagios = [](std::string_view option, std::string_view value) {
    return option == "--format" && value == "nagios";
  };
  return std::ranges::count(arguments, "--format=nagios") != 0 ||
         std::ranges::adjacent_find(arguments, are_format_and_nagios) != arguments.end();
}

}  // namespace dragon
