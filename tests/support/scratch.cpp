#include "support/scratch.h"

#include <fmt/core.h>

#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "io/paths.h"

namespace dragon::test {

Scratch::Scratch() {
  std::string name = std::filesystem::temp_directory_path() / "dragon-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw SystemError(name, errno);
  directory_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

FilePtr Scratch::write(const std::string& name, std::span<const u8> bytes) const {
  std::filesystem::create_directories((directory_ / name).parent_path());
  std::ofstream(path(name), std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()),
             static_cast<std::streamsize>(bytes.size()));
  const Root root;
  return std::make_shared<const File>(Opener(root).examine_again({path(name), path(name).size()}));
}

void Transcript::chunks(const File& /*file*/, const ChunkRun& run) {
  const size_t size = recipe_->specs[run.spec].info().digest_bytes;
  u64 offset = run.offset;
  for (size_t i = 0; i < run.lengths.size(); offset += run.lengths[i++]) {
    pending_[run.spec].push_back(
        fmt::format("{}+{} {}", offset, run.lengths[i],
                    to_hex(std::span(run.digests).subspan(i * size, size))));
  }
}

void Transcript::file_done(const File& file, const FileDigests& digests) {
  for (size_t i = 0; i < pending_.size(); ++i) {
    lines_.insert(lines_.end(), pending_[i].begin(), pending_[i].end());
    pending_[i].clear();
    lines_.push_back(fmt::format("{} {} {}-{}", file.path, digests.size,
                                 to_hex(digests.by_spec[i].bytes()), digests.by_spec[i].s3_parts));
  }
}

void Transcript::file_failed(const File& file, const InputError& error) {
  for (auto& lines : pending_) lines.clear();
  lines_.push_back(fmt::format("{} failed: {}", file.path, error.text()));
}

void Transcript::expect(const File& file, std::span<const u8> bytes) {
  FileDigests digests{bytes.size(), std::vector<Digest>(recipe_->specs.size())};
  for (size_t i = 0; i < recipe_->specs.size(); ++i) {
    const DigestSpec& spec = recipe_->specs[i];
    ChunkRun run{.spec = i};
    if (spec.is_content_defined()) {
      run.lengths = reference_cuts(bytes, static_cast<u32>(spec.bytes));
    } else if (spec.cut_mode != CutMode::whole) {
      for (u64 at = 0; at < bytes.size(); at += spec.bytes) {
        run.lengths.push_back(static_cast<u32>(std::min(spec.bytes, bytes.size() - at)));
      }
    }
    size_t at = 0;
    for (const u32 length : run.lengths) {
      for (const u8 byte : reference_digest(spec.algorithm, bytes.subspan(at, length)))
        run.digests.push_back(byte);
      at += length;
    }
    if (spec.lists_chunks()) {
      chunks(file, run);
      continue;
    }
    const bool multipart = spec.cut_mode == CutMode::s3_parts && bytes.size() >= spec.bytes;
    const bool of_parts = multipart || spec.cut_mode == CutMode::dropbox_parts;
    const Bytes digest = reference_digest(spec.algorithm, of_parts ? run.digests : bytes);
    digests.by_spec[i] = {.size = digest.size(), .s3_parts = multipart ? run.lengths.size() : 0};
    std::copy(digest.begin(), digest.end(), digests.by_spec[i].storage.begin());
  }
  file_done(file, digests);
}

RecipePtr random_recipe(Random& random, const std::vector<Algorithm>& algorithms) {
  Recipe recipe;
  for (u64 count = between(random, 1, 3); count != 0; --count) {
    DigestSpec spec{algorithms[random() % algorithms.size()],
                    static_cast<CutMode>(between(random, 0, 4))};
    if (spec.is_content_defined()) {
      spec.bytes = 1024U << between(random, 0, 4);
    } else if (spec.cut_mode != CutMode::whole) {
      spec.bytes = std::max<size_t>(512, awkward_length(random, 300000));
    }
    if (spec.has_parts()) spec.algorithm = random() % 2 == 0 ? Algorithm::md5 : Algorithm::sha256;
    recipe.specs.push_back(spec);
  }
  return std::make_shared<const Recipe>(std::move(recipe));
}

}  // namespace dragon::test
