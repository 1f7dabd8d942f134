// A temporary directory of files, and the results that a recipe should give for them.
#pragma once

#include <filesystem>

#include "model/recipe.h"
#include "model/result_sink.h"
#include "support/oracle.h"

namespace dragon::test {

class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(const std::string& name = "") const { return directory_ / name; }
  FilePtr write(const std::string& name, std::span<const u8> bytes) const;

 private:
  std::filesystem::path directory_;
};

// A sink that records results as lines of text, so that differences are easy to read. A file's
// lines are grouped by digest spec, since the order among specs is not guaranteed.
class Transcript final : public ResultSink {
 public:
  explicit Transcript(RecipePtr recipe)
      : recipe_(std::move(recipe)), pending_(recipe_->specs.size()) {}

  void chunks(const File& file, const ChunkRun& run) override;
  void file_done(const File& file, const FileDigests& digests) override;
  void file_failed(const File& file, const InputError& error) override;

  // Adds the results that the reference implementations give for a file.
  void expect(const File& file, std::span<const u8> bytes);

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  RecipePtr recipe_;
  std::vector<std::vector<std::string>> pending_;
  std::vector<std::string> lines_;
};

// One to three digest specs, with sizes small enough for a test and seldom a power of two.
RecipePtr random_recipe(Random& random, const std::vector<Algorithm>& algorithms);

}  // namespace dragon::test
