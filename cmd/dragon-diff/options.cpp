#include "options.h"

#include <unistd.h>

#include "base/error.h"
#include "cli/split_options.h"
#include "cli/worker_options.h"

namespace dragon {
namespace {

using diff::MetaKind;

constexpr u64 kRangeBytesDefault = 1 * kMiB;
// Without --ranges, only a bad sector makes the size of the chunks matter.
constexpr u64 kChunkBytesWithoutRanges = 16 * kMiB;

CommandLine::Text help_text() {
  return {
      "dragon-diff", "OLD NEW",
      "Prove that NEW is a complete copy of OLD, in content and metadata. Each is a directory,\n"
      "a file, a block device, or [USER@]HOST:PATH through ssh. It is silent, with exit 0, if\n"
      "they are the same; 1 means differences, and 2 that the answer is incomplete.\n" +
          WorkerOptions::help(),
      "  dragon-diff /data /mnt/copy\n"
      "  dragon-diff --state diff.db --summary /data root@nas.example.org:/tank/data\n"
      "  dragon-diff --ranges --meta none disk.img /mnt/copy/disk.img\n"};
}

diff::MetaKinds meta_kinds_in(const std::vector<std::string>& lists) {
  diff::MetaKinds kinds = lists.empty() ? diff::MetaKinds::all() : diff::MetaKinds();
  std::vector<std::string_view> choices(diff::kMetaNames.begin(), diff::kMetaNames.end());
  choices.insert(choices.end(), {"all", "none"});
  const std::vector<Value> names = split_at_commas(values_of("--meta", lists));
  for (const Value& name : names) {
    const size_t index = name.choice(choices);
    if (index < diff::kMetaNames.size()) kinds.add(static_cast<MetaKind>(index));
    if (choices[index] == "all") kinds = diff::MetaKinds::all();
    if (choices[index] == "none" && names.size() > 1) name.refuse("it must be the only item");
  }
  return kinds;
}

// The sides match patterns against `./PATH`. One that starts with either root gets that form too,
// so that it applies to both sides.
std::vector<std::string> relative_patterns(std::vector<std::string> patterns,
                                           const diff::BothSides<diff::Location>& locations) {
  for (size_t i = 0, count = patterns.size(); i < count; ++i) {
    for (const diff::Location& location : locations) {
      const std::string root = location.path.substr(0, location.path.find_last_not_of('/') + 1);
      if (is_beneath(patterns[i], root)) patterns.push_back("." + patterns[i].substr(root.size()));
    }
  }
  return patterns;
}

std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace

std::optional<DiffOptions> parse_diff_options(int argc, const char* const* argv) {
  CommandLine line(help_text());
  DiffOptions options;
  diff::Settings& settings = options.settings;
  diff::Request& request = settings.request;
  WorkerOptions workers;
  SplitOptions split;
  ProgressOption progress;
  std::optional<std::string> window, chunks, format, program;
  std::vector<std::string> meta;
  bool is_quick = false;
  line.section("Comparing");
  line.repeatable("--meta", "mode,owner,mtime,xattrs,acls,hardlinks", meta,
                  "the metadata to compare, or all (the default) or none");
  line.option("--modify-window", "DURATION", window, "times this close together are the same");
  line.flag("--owner-names", request.wants_owner_names, "compare owners by name, not by number");
  line.flag("--ignore-extra", settings.ignores_extra, "do not mind what is only in NEW");
  line.flag("--quick", is_quick, "read no content");
  line.flag("--cached", request.may_use_cache, "take content from the page cache if it is there");
  line.option("--state", "FILE", settings.state,
              "remember what matched, and read it again only if it changes");
  line.repeatable("--exclude", "GLOB", split.excludes, "leave out matching files and directories");
  line.flag("-x,--one-file-system", request.one_file_system,
            "do not descend into other file systems");
  line.section("Output");
  line.option("--format", "text|jsonl|files0", format,
              "default text: CLASS<tab>PATH<tab>detail; files0 is for rsync");
  line.flag("--ranges", settings.lists_ranges, "also print the byte ranges that differ");
  line.option("--chunks", "SIZE", chunks, "the unit of those ranges (default 1M)");
  line.flag("--summary", options.prints_summary, "print counts and bytes to standard error");
  progress.declare(line);
  line.section("Other machines");
  line.option("--remote-program", "CMD", program, "the shell command for dragon-diff there");
  line.flag("--server", options.is_server, "be one side of a comparison; ssh starts this");
  workers.declare(line);
  workers.declare_reading(line);
  const auto operands = line.parse(argc, argv);
  if (!operands) return {};

  if (options.is_server) {
    line.refuse_all_but({"--server"}, "--server takes its options from the other end");
    if (!operands->empty()) throw UsageError("--server", "it takes no operands");
    return options;
  }
  if (operands->size() != 2) throw UsageError("usage", "give OLD and NEW; see dragon-diff --help");
  settings.locations = {diff::Location::parse((*operands)[0]),
                        diff::Location::parse((*operands)[1])};
  if (program) Value{"--remote-program", *program}.path();
  settings.remote_program = program.value_or("dragon-diff");
  if (settings.state) Value{"--state", *settings.state}.path();
  settings.format = static_cast<diff::Format>(
      Value{"--format", format.value_or("text")}.choice({"text", "jsonl", "files0"}));
  settings.metadata.kinds = meta_kinds_in(meta);
  if (window) {
    settings.metadata.modify_window = std::chrono::round<std::chrono::microseconds>(
        ticks(Value{"--modify-window", *window}.duration()));
  }

  if (is_quick) line.refuse({"--ranges"}, "it needs the content, which --quick does not read");
  if (request.may_use_cache) line.refuse({"--direct"}, "it is the opposite of --cached");
  if (settings.format == diff::Format::files0) line.refuse({"--ranges"}, "files0 lists only paths");
  request.chunk_bytes =
      chunks ? Value{"--chunks", *chunks}.size(limits::kChunkBytesMin, limits::kChunkBytesMax)
      : settings.lists_ranges ? kRangeBytesDefault
                              : kChunkBytesWithoutRanges;
  if (!settings.lists_ranges) line.refuse({"--chunks"}, "it is the unit of --ranges; add that");
  request.wants_content = !is_quick;
  request.wants_xattrs =
      settings.metadata.kinds.has(MetaKind::xattrs) || settings.metadata.kinds.has(MetaKind::acls);
  request.excludes = relative_patterns(split.resolve(*operands).walk.excludes, settings.locations);

  settings.workers = workers.resolve();
  const LocalOptions& local = workers.local;
  request.options = {workers.rate.value_or(""), local.readers.value_or(""),
                     local.io_timeout.value_or(""), local.threads.value_or(""),
                     local.memory.value_or("")};
  options.prints_summary |= ::isatty(STDERR_FILENO) != 0;
  options.progress = progress.resolve();
  return options;
}

WorkerSettings workers_for(const diff::ReadingOptions& options) {
  WorkerOptions workers;
  workers.rate = unless_empty(options.rate);
  workers.local.readers = unless_empty(options.readers);
  workers.local.io_timeout = unless_empty(options.io_timeout);
  workers.local.threads = unless_empty(options.threads);
  workers.local.memory = unless_empty(options.memory);
  return workers.resolve();
}

}  // namespace dragon
