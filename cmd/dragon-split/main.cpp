#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/machine.h"
#include "cli/config/values.h"
#include "cli/io_timeout.h"
#include "cli/split_options.h"
#include "cli/tool.h"
#include "formats/manifest/style.h"
#include "io/output.h"
#include "protocol/stream.h"

namespace dragon {
namespace {

const CommandLine::Text kText{
    "dragon-split", "[PATH...]",
    "List files as a stream for dragon-hash.\n"
    "With no PATH, or with -, it takes standard input.",
    "  dragon-split /data | dragon-hash > data.b3\n"
    "  dragon-split --exclude '*.tmp' -x /data | dragon-hash -a sha256\n"
    "  ssh nas.example.org dragon-split --inline --compress lz4 /data | dragon-hash\n"
    "  dragon-split --list /data\n"};

// Hands each block to `use`, and logs the failures among them.
ExitCode for_each_block(Source& source, Log& log,
                        const std::function<void(const WorkBlock&)>& use) {
  ExitCode code = ExitCode::success;
  while (const std::optional<WorkBlock> block = source.next()) {
    for (const Entry& entry : block->entries) {
      const auto* failure = std::get_if<Failure>(&entry);
      if (failure == nullptr || failure->tried_again) continue;
      log.message(failure->path, failure->error.text());
      code = ExitCode::some_files_failed;
    }
    use(*block);
  }
  return code;
}

// Bulk data of kInlineBytesMax fills a whole buffer that is not read again before it is refilled,
// so its pages can go to the pipe with vmsplice().
void write_frame(const protocol::Frame& frame) {
  const auto check = [](int error) {
    if (error != 0) throw SystemError("standard output", error);
  };
  if (frame.bulk.size() < limits::kInlineBytesMax) {
    return check(write_all(STDOUT_FILENO, {frame.envelope.front, frame.bulk, frame.envelope.back}));
  }
  check(write_all(STDOUT_FILENO, frame.envelope.front));
  check(vmsplice_pages(STDOUT_FILENO, frame.bulk));
  check(write_all(STDOUT_FILENO, frame.envelope.back));
}

ExitCode write_stream(Source& source, bool compress, Output& output, Log& log) {
  if (output.is_terminal()) {
    throw UsageError("standard output",
                     "it is a terminal; pipe the stream into dragon-hash, or see it with --list");
  }
  grow_pipe_buffer(STDOUT_FILENO);
  protocol::StreamEncoder encoder(compress);
  write_frame(protocol::StreamEncoder::begin(source.header()));
  const ExitCode code = for_each_block(
      source, log, [&](const WorkBlock& block) { write_frame(encoder.block(block)); });
  write_frame(encoder.end());
  output.commit();
  return code;
}

ExitCode write_list(Source& source, Output& output, Log& log) {
  const Style style{.terminal = output.is_terminal()};
  u64 number = 0;
  const ExitCode code = for_each_block(source, log, [&](const WorkBlock& block) {
    for (const Entry& entry : block.entries) {
      const auto* extent = std::get_if<Extent>(&entry);
      if (extent == nullptr) continue;
      const Style::Path path = style.path(extent->file->path);
      output.write(fmt::format("{}{}\t{}\t{}\t{}\t{}\n", path.is_escaped ? "\\" : "", number,
                               extent->inline_data ? "inline" : "reference", extent->offset,
                               extent->length, path.text));
    }
    ++number;
  });
  output.commit();
  return code;
}

ExitCode run(int argc, const char* const* argv, Log& log) {
  CommandLine line(kText);
  SplitOptions split;
  std::optional<std::string> compress;
  std::optional<std::string> io_timeout;
  bool list = false;
  split.declare(line);
  line.option("--compress", "lz4|off", compress,
              "compress the bytes that are carried (default off)");
  declare_io_timeout(line, io_timeout);
  line.flag("--list", list, "print the blocks as text instead");
  const auto operands = line.parse(argc, argv);
  if (!operands) return ExitCode::success;

  if (list) line.refuse({"--compress"}, "it means nothing with --list");
  const bool lz4 = Value{"--compress", compress.value_or("off")}.choice({"lz4", "off"}) == 0;
  if (io_timeout) apply_io_timeout({"--io-timeout", *io_timeout});
  Output output("-");
  SplitSettings settings = split.resolve(*operands);
  settings.skip = std::bind_front(&Output::is, &output);
  settings.walk.threads.cached = WalkThreads::needed_for(usable_processors());
  FileSource source(std::move(settings));
  return list ? write_list(source, output, log) : write_stream(source, lz4, output, log);
}

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  return dragon::run_tool("dragon-split",
                          [&](dragon::Log& log) { return dragon::run(argc, argv, log); });
}
