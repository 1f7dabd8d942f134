#include "options.h"

#include "base/error.h"
#include "base/machine.h"
#include "cli/config/values.h"
#include "cli/split_options.h"
#include "cli/worker_options.h"

namespace dragon {
namespace {

constexpr u64 kIndexBytesDefault = 64 * kMiB;
constexpr u64 kUsualBlockBytes = 4 * kKiB;

CommandLine::Text help_text() {
  return {"dragon-dedup", "PATH...",
          "Reclaim the space of duplicate data, on XFS, Btrfs and other file systems that can\n"
          "share it. The kernel compares the bytes first, so no file's content can change.\n" +
              WorkerOptions::help(),
          "  dragon-dedup --dry-run /data\n"
          "  dragon-dedup --min-size 64K --state dedup.db /data\n"
          "  dragon-dedup --chunks 128K --rate 200M /data\n"};
}

u64 chunk_bytes_from(const Value& value) {
  if (value.text.starts_with("cdc:"))
    value.refuse("a file system can share only aligned blocks; give a fixed size, such as 128K");
  const u64 bytes = value.size(kUsualBlockBytes, limits::kChunkBytesMax);
  if (bytes % kUsualBlockBytes != 0) value.refuse("must be a multiple of 4K");
  return bytes;
}

}  // namespace

std::optional<DedupOptions> parse_dedup_options(int argc, const char* const* argv) {
  CommandLine line(help_text());
  DedupOptions options;
  dedup::Settings& settings = options.dedup;
  ProgressOption progress;
  WorkerOptions workers;
  SplitOptions split;
  std::optional<std::string> chunks, size_min, index_memory, format;
  line.section("Sharing");
  line.flag("--dry-run", settings.is_dry_run, "change no file, and predict the result");
  line.option("--chunks", "SIZE", chunks, "share equal ranges of this size, not only whole files");
  line.option("--min-size", "SIZE", size_min, "leave out smaller gains");
  line.option("--state", "FILE", settings.state, "keep the digests, to read only what changes");
  line.option("--index-memory", "SIZE", index_memory, "the rest goes to $TMPDIR (default 64M)");
  line.section("Output");
  line.option("--format", "text|json", format, "default text");
  line.flag("-v,--verbose", options.is_verbose, "list each file that is shared, and its source");
  line.option("--stats", "FILE", options.stats, "write the reading's figures to FILE, as JSON");
  progress.declare(line);
  workers.declare(line);
  workers.declare_reading(line);
  split.declare(line, SplitOptions::Inline::never);
  const auto operands = line.parse(argc, argv);
  if (!operands) return {};

  settings.workers = workers.resolve();
  // A server that read the files for itself would change their access times.
  settings.workers.ignore_shares();
  if (chunks) settings.chunk_bytes = chunk_bytes_from({"--chunks", *chunks});
  if (size_min)
    settings.gain_bytes_min = Value{"--min-size", *size_min}.size(0, limits::kFileBytesMax);
  if (settings.state) settings.state = Value{"--state", *settings.state}.path();
  settings.index_bytes =
      index_memory ? Value{"--index-memory", *index_memory}.size(limits::kIndexBytesMin, kUnlimited)
                   : std::min(kIndexBytesDefault, usable_memory_bytes() / kMemoryDefaultShare);
  options.is_json = Value{"--format", format.value_or("text")}.choice({"text", "json"}) == 1;
  if (options.is_json) line.refuse({"--verbose"}, "its lines would spoil the JSON");
  if (options.stats) options.stats = Value{"--stats", *options.stats}.path();
  options.progress = progress.resolve();

  if (operands->empty() && !split.files_from)
    throw UsageError("usage", "give a PATH; see dragon-dedup --help");
  settings.split = split.resolve(*operands);
  return options;
}

}  // namespace dragon
