// The options that say which files to take and how to split them, as typed.
#pragma once

#include "cli/command_line.h"
#include "engine/sources/file_source.h"

namespace dragon {

struct SplitOptions {
  enum class Inline : bool { never, possible };

  void declare(CommandLine& line, Inline may_be_inline = Inline::possible);
  SplitSettings resolve(std::vector<std::string> operands) const;

  // For CommandLine::refuse(). Omits -C, which also applies to the paths in a stream.
  static inline const std::vector<std::string> kNames{"--files-from",      "--null",   "--exclude",
                                                      "--one-file-system", "--follow", "--shard",
                                                      "Splitting"};
  static constexpr const char* kNotForInline =
      "it is for files that go by reference, and with --inline none does";

  std::optional<std::string> block_size;
  bool inline_only = false;
  std::optional<std::string> files_from;
  bool null_separated = false;
  std::vector<std::string> excludes;
  bool one_file_system = false;
  bool follow_links = false;
  std::optional<std::string> directory;
  std::optional<std::string> shard;
};

}  // namespace dragon
