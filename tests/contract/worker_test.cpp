// What every kind of worker must do. Linked with the CUDA stand-in, it needs no GPU; linked with
// the real runtime, it tests a real one.
#include <fmt/core.h>

#include "contract/workers.h"
#include "support/catch.h"

namespace dragon::test {
namespace {

std::vector<Algorithm> algorithms_everywhere() {
  using enum Algorithm;
  return {blake3, sha256, md5, xxh128, xxh3, crc32, crc32c, crc64nvme};
}

class Tree {
 public:
  void add(Bytes bytes) {
    const FilePtr file = scratch_.write(fmt::format("{:05}", files_.size()), bytes);
    files_.emplace_back(file, std::move(bytes));
  }

  // Returns the share of the bytes that workers of this kind hashed.
  double check(WorkerKind kind, const RecipePtr& recipe, SplitSettings split = {},
               u64 memory_bytes = 8 * kMiB) const {
    Transcript expected(recipe);
    for (const auto& [file, bytes] : files_) expected.expect(*file, bytes);

    split.operands = {scratch_.path()};
    FileSource source(split);
    Transcript found(recipe);
    Log log("test");
    const Outcome outcome =
        run_job({source, std::ref(found), recipe}, only(kind, memory_bytes), log);
    REQUIRE((found.lines() == expected.lines()));
    u64 bytes = 0;
    for (const WorkerStats& worker : outcome.workers) {
      REQUIRE(worker.errors == 0);
      if (worker.info.kind == kind) bytes += worker.bytes;
    }
    return static_cast<double>(bytes) / static_cast<double>(outcome.bytes);
  }

 private:
  Scratch scratch_;
  std::vector<std::pair<FilePtr, Bytes>> files_;
};

}  // namespace

TEST_CASE("a worker hashes packed small files of every short length, in all algorithms at once") {
  Random random(1);
  Tree tree;
  for (size_t length = 0; length <= 300; ++length) tree.add(random_bytes(random, length));
  for (int i = 0; i < 60; ++i) tree.add(random_bytes(random, awkward_length(random, 60000)));
  std::vector<DigestSpec> specs;
  for (const Algorithm algorithm : algorithms_everywhere()) specs.push_back({algorithm});
  for (const WorkerKind kind : kKinds) REQUIRE(tree.check(kind, recipe_of(specs)) == 1);
}

TEST_CASE("a worker hashes fixed and content-defined chunks at any alignment") {
  Random random(2);
  Tree tree;
  tree.add(patchy_bytes(random, 700001));
  for (const WorkerKind kind : kKinds) {
    for (const Algorithm algorithm : algorithms_everywhere()) {
      CAPTURE(name_of(kind), kernels::info(algorithm).name);
      const RecipePtr recipe = recipe_of({{algorithm, CutMode::fixed_chunks, 4097},
                                          {algorithm, CutMode::content_defined_chunks, 2048}});
      REQUIRE(tree.check(kind, recipe, {.block_bytes = 256 * kKiB}) == 1);
    }
  }
}

TEST_CASE("a worker hashes its share of a large file under mergeable algorithms") {
  Random random(3);
  Tree tree;
  tree.add(random_bytes(random, 5 * kMiB + 1025));
  const RecipePtr recipe =
      recipe_of({{Algorithm::blake3}, {Algorithm::crc32c}, {Algorithm::crc64nvme}});
  for (const WorkerKind kind : kKinds) {
    REQUIRE(tree.check(kind, recipe, {}, 64 * kMiB) == 1);
    REQUIRE(tree.check(kind, recipe, {.inline_only = true}, kMiB) == 1);
  }
}

TEST_CASE("a worker gives the reference answer for any recipe, block size and input") {
  for (u64 seed = 0; seed < 20; ++seed) {
    Random random(seed);
    Tree tree;
    tree.add(patchy_bytes(random, between(random, 1, 800000)));
    for (u64 count = between(random, 0, 12); count != 0; --count)
      tree.add(patchy_bytes(random, awkward_length(random, 100000)));
    const RecipePtr recipe = random_recipe(random, algorithms_everywhere());
    const SplitSettings split{.block_bytes = limits::kBlockBytesMin << between(random, 0, 5),
                              .inline_only = random() % 2 == 0};
    for (const WorkerKind kind : kKinds) {
      CAPTURE(seed, name_of(kind));
      tree.check(kind, recipe, split, kMiB << between(random, 0, 3));
    }
  }
}

}  // namespace dragon::test
