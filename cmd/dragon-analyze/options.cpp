#include "options.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/machine.h"
#include "cli/local_options.h"
#include "cli/recipe_options.h"
#include "cli/split_options.h"
#include "cli/worker_options.h"

namespace dragon {
namespace {

constexpr u64 kIndexBytesDefault = 1 * kGiB;

CommandLine::Text help_text() {
  return {"dragon-analyze", "[PATH...]",
          "Tell what deduplication and compression would save, without storing anything.\n"
          "With no PATH it reads a chunk listing from dragon-hash, or several joined.\n"
          "Algorithms: xxh128 sha256 blake3\n" +
              WorkerOptions::help(),
          "  dragon-analyze /data\n"
          "  dragon-analyze --chunks 4K --chunks 64K --chunks cdc:16K --plot saving.svg /data\n"
          "  dragon-analyze --against monday.idx --save tuesday.idx /data\n"
          "  dragon-analyze --duplicates /data/photos\n"
          "  cat nas1.chunks nas2.chunks | dragon-analyze --format json\n"};
}

// -a and --chunks default to those of the first --against index, if there is one.
std::vector<DigestSpec> specs_for(const std::optional<std::string>& name,
                                  const std::vector<std::string>& chunkings,
                                  const std::vector<analyze::SavedIndex>& against) {
  const std::vector<DigestSpec> usual =
      against.empty()
          ? std::vector<DigestSpec>{{Algorithm::xxh128, CutMode::fixed_chunks, 16 * kKiB}}
          : against.front().specs();
  DigestSpec algorithm{usual.front().algorithm};
  if (name) algorithm = spec_among({"xxh128", "sha256", "blake3"}, {"-a", *name});
  std::vector<Value> wanted = split_at_commas(values_of("--chunks", chunkings));
  for (size_t i = 0; chunkings.empty() && i < usual.size(); ++i)
    wanted.push_back({"--chunks", chunking_of(usual[i])});

  std::vector<DigestSpec> specs;
  for (const Value& chunking : wanted) {
    const DigestSpec spec = chunked(algorithm, chunking);
    if (std::ranges::count(specs, spec) == 0) specs.push_back(spec);
    if (specs.size() > limits::kChunkingsMax)
      chunking.refuse(fmt::format("at most {} can be compared at once", limits::kChunkingsMax));
  }
  return specs;
}

std::string dedup_arguments(const SplitOptions& split, const std::vector<std::string>& paths,
                            u64 file_bytes_min) {
  if (split.files_from == "-" || std::ranges::count(paths, "-") != 0) return "";
  std::string text;
  const auto add = [&](const char* option, const std::optional<std::string>& value) {
    if (value) text += fmt::format(" {} {}", option, printable_shell_word(*value));
  };
  if (file_bytes_min != 0) add("--min-size", format_size(file_bytes_min));
  add("-C", split.directory);
  add("--files-from", split.files_from);
  add("--shard", split.shard);
  for (const std::string& pattern : split.excludes) add("--exclude", pattern);
  if (split.null_separated) text += " -0";
  if (split.one_file_system) text += " -x";
  if (split.follow_links) text += " -L";
  if (std::ranges::any_of(paths, [](const std::string& path) { return path.starts_with('-'); }))
    text += " --";
  for (const std::string& path : paths) text += " " + printable_shell_word(path);
  return text;
}

bool reads_from_a_file() {
  struct stat status {};
  return ::fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

std::optional<AnalyzeSettings> parse_analyze_options(int argc, const char* const* argv) {
  CommandLine line(help_text());
  AnalyzeSettings settings;
  analyze::Analysis::Settings& analysis = settings.analysis;
  ProgressOption progress;
  WorkerOptions workers;
  SplitOptions split;
  std::vector<std::string> sources, chunkings, against;
  std::optional<std::string> algorithm, index_memory, size_min, format;
  line.section("Analysing");
  line.repeatable("--source", "DIR", sources, "the same as a PATH");
  line.repeatable("--chunks", "[cdc:]SIZE", chunkings, "default 16K; repeat it to compare several");
  line.choices("NAME", {"xxh128", "sha256", "blake3"});
  line.option("-a,--algorithm", "NAME", algorithm, "the chunks' digest (default xxh128)");
  line.option("--index-memory", "SIZE", index_memory,
              "exact while the index fits, then a sample (default 1G)");
  line.option("--min-size", "SIZE", size_min, "leave out smaller files");
  line.flag("--duplicates", analysis.finds_identical_files, "also list identical files, by BLAKE3");
  line.option("--save", "FILE", settings.save, "keep the index in FILE");
  line.repeatable("--against", "FILE", against, "tell how much is in no such saved index");
  line.flag("-z,--zero", settings.null_terminated, "the listing's lines end in NUL");
  line.section("Output");
  line.option("--format", "text|json", format, "default text");
  line.option("--plot", "FILE", settings.plot, "also draw the report, as SVG");
  line.option("--stats", "FILE", settings.stats, "write the run's figures to FILE, as JSON");
  progress.declare(line);
  workers.declare(line);
  workers.declare_reading(line);
  split.declare(line);
  const auto operands = line.parse(argc, argv);
  if (!operands) return {};

  analysis.workers = workers.resolve();
  analysis.index_bytes =
      index_memory ? Value{"--index-memory", *index_memory}.size(limits::kIndexBytesMin, kUnlimited)
                   : std::min(kIndexBytesDefault, usable_memory_bytes() / kMemoryDefaultShare);
  if (size_min)
    analysis.file_bytes_min = Value{"--min-size", *size_min}.size(0, limits::kFileBytesMax);
  settings.is_json = Value{"--format", format.value_or("text")}.choice({"text", "json"}) == 1;
  for (const Value& path : values_of("--against", against))
    analysis.against.emplace_back(path.path());
  if (settings.save) settings.save = Value{"--save", *settings.save}.path();
  if (settings.plot) settings.plot = Value{"--plot", *settings.plot}.path();
  if (settings.stats) settings.stats = Value{"--stats", *settings.stats}.path();

  for (const Value& source : values_of("--source", sources)) source.path();
  sources.insert(sources.end(), operands->begin(), operands->end());
  if (!sources.empty() || split.files_from) {
    line.refuse({"--zero"}, "it describes a listing, and with a PATH none is read");
    if (split.inline_only) line.refuse({"--rate", "--direct"}, SplitOptions::kNotForInline);
    settings.split = split.resolve(sources);
    settings.dedup_arguments = dedup_arguments(split, sources, analysis.file_bytes_min);
    settings.specs = specs_for(algorithm, chunkings, analysis.against);
    settings.progress = progress.resolve(ProgressStyle::View::workers);
    return settings;
  }

  line.refuse_all_but({"--index-memory", "--min-size", "--save", "--against", "--zero", "--format",
                       "--plot", "--progress"},
                      "it needs a PATH; a listing has been hashed already");
  if (::isatty(STDIN_FILENO) == 1)
    throw UsageError("standard input", "it is a terminal; give a PATH, or see --help");
  // At the other end of a pipe, dragon-hash shows its own progress.
  settings.progress =
      progress.resolve(reads_from_a_file() ? ProgressStyle::View::line : ProgressStyle::View::off);
  return settings;
}

}  // namespace dragon
