#include "options.h"

#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "cli/config/values.h"
#include "cli/recipe_options.h"
#include "cli/split_options.h"
#include "cli/worker_options.h"

namespace dragon {
namespace {

CommandLine::Text help_text() {
  return {
      "dragon-hash", "[PATH...]",
      "Hash files and directories on every CPU, GPU and server, and print their digests in order.\n"
      "With no PATH it reads a stream from dragon-split; - is raw standard input.\n" +
          RecipeOptions::help() + "\n" + WorkerOptions::help(),
      "  dragon-split /data | dragon-hash -o data.b3\n"
      "  dragon-hash -c data.b3 --quiet --complete /data\n"
      "  dragon-hash -a sha256,md5 --format jsonl /data\n"
      "  dragon-hash -a xxh128 --chunks cdc:16K disk.img\n"
      "  dragon-hash --remote gpu1.example.org --key-file cluster.key /data\n"
      "  tar -c /data | dragon-hash -\n"};
}

struct StyleOptions {
  void declare(CommandLine& line) {
    line.option("--format", "gnu|bsd|jsonl", format,
                "gnu is DIGEST  PATH (default; bsd for several algorithms)");
    line.flag("--tag", tag, "the same as --format bsd");
    line.flag("-z,--zero", null_terminated, "end lines with NUL, and do not escape paths");
    line.flag("--base64", base64, "write digests in base64, not in hex");
    line.flag("--no-names", omits_names, "print only the digests");
    line.flag("-b,--binary", has_habit, "write * before each path, as md5sum -b does");
    line.flag("-t,--text", has_habit, "do not (default); the bytes are hashed as they are anyway");
  }

  Style resolve(const CommandLine& line, const Recipe& recipe) const {
    const bool several = recipe.specs.size() > 1;
    const std::string name = format.value_or(tag || several ? "bsd" : "gnu");
    const auto chosen =
        static_cast<Format>(Value{"--format", name}.choice({"gnu", "bsd", "jsonl"}));
    if (tag && chosen != Format::bsd) Value{"--format", name}.refuse("it contradicts --tag");
    if (several && chosen == Format::gnu)
      Value{"--format", name}.refuse(
          "its lines cannot tell several algorithms apart; use bsd or jsonl");
    if (recipe.lists_chunks() && chosen == Format::bsd)
      throw UsageError("--chunks", "a listing has no bsd form; use gnu or jsonl");
    if (null_terminated && chosen == Format::jsonl)
      throw UsageError("-z", "JSON lines end in a newline, and need no escapes");
    if (chosen != Format::gnu || recipe.lists_chunks())
      line.refuse({"--no-names"}, "it is for plain lines of one algorithm");
    return {.format = chosen,
            .null_terminated = null_terminated,
            .base64 = base64,
            .gnu_flag = line.last_of({"--binary", "--text"}) == "--binary" ? "*" : " ",
            .has_names = !omits_names};
  }

  std::optional<std::string> format;
  bool tag = false;
  bool null_terminated = false;
  bool base64 = false;
  bool omits_names = false;
  bool has_habit = false;  // Unused: of -b and -t, the last one counts.
};

struct CheckOptions {
  void declare(CommandLine& line) {
    line.section("Checking");
    line.flag("-c,--check", is_wanted,
              "the operands are manifests: verify the files that they list");
    line.repeatable("--complete", "DIR", settings.complete,
                    "also fail on files under DIR that no manifest lists");
    line.option("--strip-prefix", "TEXT", stripped_prefix,
                "remove this from the start of the listed paths");
    line.flag("--ignore-missing", settings.ignores_missing, "pass over files that are not there");
    line.flag("-q,--quiet", settings.quiet, "print no line for a file that is OK");
    line.flag("--status", settings.status_only, "print no lines; the exit status tells");
    line.flag("--strict", settings.strict, "fail on lines that are not checksums, such as titles");
    line.flag("-w,--warn", settings.warns_of_each_line,
              "name every such line, and not just the first ten");
  }

  check::Settings resolve(const CommandLine& line, std::vector<std::string> operands,
                          RecipeOptions recipe, const StyleOptions& style,
                          const SplitOptions& split) const {
    check::Settings resolved = settings;
    resolved.manifests = operands.empty() ? std::vector<std::string>{"-"} : std::move(operands);
    if (const auto size = std::exchange(recipe.part_size, {}))
      resolved.part_bytes =
          Value{"--part-size", *size}.size(limits::kPartBytesMin, limits::kPartBytesMax);
    if (!recipe.algorithms.empty()) resolved.algorithms = recipe.resolve()->specs;
    // As in GNU's tools, each of these undoes the other two.
    const std::string verbosity = line.last_of({"--quiet", "--status", "--warn"});
    resolved.quiet = verbosity == "--quiet";
    resolved.status_only = verbosity == "--status";
    resolved.warns_of_each_line = verbosity == "--warn";
    if (stripped_prefix)
      resolved.stripped_prefix = Value{"--strip-prefix", *stripped_prefix}.path();
    resolved.null_terminated = style.null_terminated;
    resolved.directory = split.directory;
    resolved.complete_walk = split.resolve({}).walk;
    for (const Value& directory : values_of("--complete", settings.complete)) directory.path();
    return resolved;
  }

  bool is_wanted = false;
  std::optional<std::string> stripped_prefix;
  check::Settings settings;
};

}  // namespace

std::optional<HashSettings> parse_hash_options(int argc, const char* const* argv) {
  CommandLine line(help_text());
  HashSettings settings;
  RecipeOptions recipe;
  StyleOptions style;
  WorkerOptions workers;
  SplitOptions split;
  CheckOptions check;
  ProgressOption progress;
  std::optional<std::string> output, updated;
  bool merges = false;
  bool is_recursive = false;
  recipe.declare(line);
  line.section("Output");
  style.declare(line);
  line.option("-o,--output", "FILE", output, "replace FILE, atomically, if all goes well");
  line.option("--update", "FILE", updated,
              "add the files that this manifest lacks, and read no others");
  progress.declare(line);
  line.option("--stats", "FILE", settings.stats, "write the run's figures to FILE, as JSON");
  line.option("--resume", "FILE", settings.resume,
              "keep progress in FILE, so that a killed run can carry on");
  line.flag("--merge", merges, "the operands are the manifests of shards: print them as one");
  check.declare(line);
  workers.declare(line);
  workers.declare_reading(line);
  split.declare(line);
  line.section("General");
  line.flag("-r,--recursive", is_recursive, "changes nothing: directories are always walked");
  const auto operands = line.parse(argc, argv);
  if (!operands) return {};

  settings.workers = workers.resolve();
  settings.progress = progress.resolve();
  settings.output = Value{"-o", output.value_or("-")}.path();
  if (updated) settings.output = Value{"--update", *updated}.path();
  if (settings.stats) settings.stats = Value{"--stats", *settings.stats}.path();
  if (settings.resume) settings.resume = Value{"--resume", *settings.resume}.path();
  if (merges) {
    line.refuse_all_but({"--merge", "--output", "--zero"}, "it means nothing with --merge");
    if (operands->empty()) throw UsageError("--merge", "name the manifests to be merged");
    settings.merge = {*operands, style.null_terminated};
    return settings;
  }
  if (check.is_wanted) {
    const std::string reason = "it means nothing with -c, which goes by the manifest";
    line.refuse({"--chunks", "--format", "--tag", "--base64", "--no-names", "--update"}, reason);
    line.refuse({"--files-from", "--null", "--follow", "--shard", "Splitting"}, reason);
    if (check.settings.complete.empty())
      line.refuse({"--exclude", "--one-file-system"}, reason + ", unless --complete is given");
    settings.check = check.resolve(line, *operands, recipe, style, split);
    if (settings.workers.is_direct) settings.workers.ignore_shares();
    settings.check->workers = settings.workers;
    return settings;
  }
  line.refuse({"Checking"}, "it means something only with -c");
  if (split.inline_only)
    line.refuse({"--rate", "--direct", "--resume"}, SplitOptions::kNotForInline);

  settings.recipe = recipe.resolve();
  settings.style = style.resolve(line, *settings.recipe);
  settings.has_chosen_algorithms = !recipe.algorithms.empty();
  settings.updates_output = updated.has_value();
  if (updated) {
    line.refuse({"--output", "--chunks", "--no-names"},
                "--update adds lines like those that the manifest has");
    if (settings.output == "-" || (operands->empty() && !split.files_from))
      throw UsageError("--update", "give the manifest's file, and a PATH");
  }
  if (!operands->empty() || split.files_from) {
    settings.split = split.resolve(*operands);
  } else {
    line.refuse(SplitOptions::kNames,
                "a stream is split already; give this option to dragon-split, or give a PATH here");
    settings.relocated_to = split.directory;
  }
  return settings;
}

}  // namespace dragon
