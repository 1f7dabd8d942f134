#include "tools/diff/file_hasher.h"

#include "base/text.h"

namespace dragon::diff {
namespace {

constexpr size_t kFileQueueBytes = 1 * kMiB;
// A file of one chunk has the same digest if it is hashed whole, which is cheaper. Larger ones are
// always hashed in chunks, since the engine then reads on past a bad sector.
constexpr u64 kSmallFileBytesMax = 1 * kMiB;

FileRead file_read_from(const FileResult& result) {
  const File& file = *result.submission.file;
  FileRead read{.is_last = result.is_last(), .identity = file.identity};
  for (const ChunkRun& run : result.runs) read.digests += as_text(run.digests);
  if (const FileDigests* digests = result.digests()) {
    read.identity.size = digests->size;
    if (digests->size != 0) read.digests += as_text(digests->by_spec[0].bytes());
  } else if (const InputError* error = result.error()) {
    read.error = error->text();
    read.unreadable = error->ranges;
  }
  return read;
}

}  // namespace

FileHasher::FileHasher(u64 chunk_bytes) : chunk_bytes_(chunk_bytes), files_(kFileQueueBytes) {}

void FileHasher::add(File file) {
  if (!first_device_) first_device_ = file.identity.device;
  if (first_device_ != file.identity.device) has_several_devices_ = true;
  const size_t bytes = file.path.size();
  if (!files_.push(std::move(file), bytes)) files_.wait_for_room();
}

void FileHasher::run(Engine& engine, const std::function<void(FileRead)>& on_read,
                     const std::function<void(const Progress&)>& on_tick) {
  const auto whole = std::make_shared<const Recipe>(Recipe{{{Algorithm::blake3}}});
  const auto chunks = std::make_shared<const Recipe>(
      Recipe{{{Algorithm::blake3, CutMode::fixed_chunks, chunk_bytes_}}});
  const auto next_recipe = [&] {
    const bool is_small = is_small_.front();
    is_small_.pop_front();
    return is_small ? whole : chunks;
  };
  const auto send = [&](const FileResult& result) {
    constexpr size_t kPartBytes = 1024 * kDigestBytes;
    FileRead read = file_read_from(result);
    size_t sent = 0;
    for (; read.digests.size() - sent > kPartBytes; sent += kPartBytes)
      on_read({read.digests.substr(sent, kPartBytes)});
    read.digests.erase(0, sent);
    on_read(std::move(read));
  };
  const auto tick = [&](const Progress& progress) {
    if (is_cancelled_) throw Cancellation::Cancelled();
    on_tick(progress);
  };
  FileSource source({.walk = {.lists_ahead = false}, .more_operands = this});
  run_job(engine, {.source = source,
                   .sink = send,
                   .next_recipe = next_recipe,
                   .on_tick = tick,
                   .logs_failures = false,
                   .reads_past_errors = true});
}

void FileHasher::cancel() {
  is_cancelled_ = true;
  files_.close(std::make_exception_ptr(Cancellation::Cancelled()));
}

std::optional<OperandSource::Operand> FileHasher::next_operand() {
  std::optional<File> file = files_.pop();
  if (!file) return {};
  is_small_.push_back(file->identity.size <= std::min(chunk_bytes_, kSmallFileBytesMax));
  return std::move(*file);
}

}  // namespace dragon::diff
