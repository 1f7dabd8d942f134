#include "cli/split_options.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/limits.h"
#include "base/units.h"
#include "cli/config/values.h"

namespace dragon {

void SplitOptions::declare(CommandLine& line, Inline may_be_inline) {
  line.section("Choosing files");
  line.option("--files-from", "FILE", files_from,
              "also take the paths listed in FILE, one to a line");
  line.flag("-0,--null", null_separated, "the list's paths end in NUL, as from find -print0");
  line.repeatable("--exclude", "GLOB", excludes, "leave out matching files and directories");
  line.flag("-x,--one-file-system", one_file_system, "do not descend into other file systems");
  line.flag("-L,--follow", follow_links, "follow symbolic links inside directories");
  line.option("-C,--directory", "DIR", directory, "find the paths under DIR");
  line.option("--shard", "I/N", shard, "take only share I of N, counting from 0");
  line.section("Splitting");
  line.option("--block-size", "SIZE", block_size, "a power of two from 64K to 256M (default 16M)");
  if (may_be_inline == Inline::possible)
    line.flag("--inline", inline_only, "carry the files' bytes, not references to them");
}

SplitSettings SplitOptions::resolve(std::vector<std::string> operands) const {
  if (files_from) Value{"--files-from", *files_from}.path();
  if (directory) Value{"-C", *directory}.path();
  if (operands.empty() && !files_from) operands.emplace_back("-");
  if (null_separated && !files_from)
    throw UsageError("-0", "it describes the list of --files-from, and there is none");
  if (files_from == "-" && std::find(operands.begin(), operands.end(), "-") != operands.end()) {
    throw UsageError("--files-from -", "standard input cannot be both the list and an operand");
  }

  SplitSettings settings{std::move(operands),
                         files_from,
                         null_separated,
                         directory,
                         {excludes, one_file_system, follow_links}};
  settings.inline_only = inline_only;
  // Shell completion adds a slash to a directory, but walked paths never end in one.
  for (std::string& pattern : settings.walk.excludes) {
    while (pattern.size() > 1 && pattern.ends_with('/')) pattern.pop_back();
  }
  if (block_size) {
    settings.block_bytes =
        Value{"--block-size", *block_size}.size(limits::kBlockBytesMin, limits::kBlockBytesMax);
    if (!std::has_single_bit(settings.block_bytes))
      Value{"--block-size", *block_size}.refuse("must be a power of two");
  }
  if (shard) {
    const size_t slash = shard->find('/');
    const auto index = parse_count(shard->substr(0, slash));
    const auto count =
        slash == std::string::npos ? std::nullopt : parse_count(shard->substr(slash + 1));
    if (!index || !count || *index >= *count)
      Value{"--shard", *shard}.refuse("must be I/N with I from 0 to N-1, as in 0/4");
    settings.walk.shard_index = *index;
    settings.walk.shard_count = *count;
  }
  return settings;
}

}  // namespace dragon
