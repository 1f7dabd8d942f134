// A manifest: a line for each file and algorithm, or a JSON line for each file.
#pragma once

#include "formats/manifest/style.h"
#include "io/output.h"

namespace dragon {

class ManifestWriter final : public ResultSink {
 public:
  ManifestWriter(RecipePtr recipe, const Style& style, Output& output)
      : recipe_(std::move(recipe)), style_(style), output_(output) {}

  void file_done(const File& file, const FileDigests& digests) override;

  // A manifest has no chunks, and no line for a file that failed.
  void chunks(const File& /*file*/, const ChunkRun& /*run*/) override {}
  void file_failed(const File& /*file*/, const InputError& /*error*/) override {}

 private:
  void write_json(const File& file, const FileDigests& digests);

  RecipePtr recipe_;
  Style style_;
  Output& output_;
  std::string line_;
};

}  // namespace dragon
