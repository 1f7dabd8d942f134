#include <random>
#include <set>

#include "base/limits.h"
#include "support/catch.h"
#include "tools/analyze/dedup_estimator.h"

namespace dragon::test {
namespace {

struct Trial {
  u64 truth = 0;
  analyze::Estimate estimate;
};

// Chunks of very unequal lengths, a third of which are copies, most of them of the first few.
Trial estimate_unique_bytes(u64 seed, u64 chunks, u64 index_bytes) {
  analyze::DedupEstimator estimator({Algorithm::xxh128, CutMode::content_defined_chunks, 16 * kKiB},
                                    index_bytes, kernels::SimdLevel::portable, 1);
  std::mt19937_64 random(seed);
  Trial trial;
  for (u64 i = 0, distinct = 0; i < chunks; ++i) {
    const bool is_copy = distinct != 0 && random() % 3 == 0;
    const std::array<u64, 2> name{seed,
                                  is_copy ? random() % distinct >> random() % 16 : distinct++};
    const analyze::Key key =
        analyze::Key::of({reinterpret_cast<const u8*>(name.data()), sizeof name});
    const u32 length = 1 + (static_cast<u32>(name[1] * 2654435761U) >> (16 + name[1] % 4));
    estimator.add(key, length, length);
    trial.truth += is_copy ? 0 : length;
  }
  estimator.keep_file("file");
  trial.estimate = estimator.conclude({}).unique;
  return trial;
}

bool holds_truth(const Trial& trial) {
  return trial.estimate.low <= trial.truth && trial.truth <= trial.estimate.high;
}

}  // namespace

TEST_CASE("the index is exact while it fits") {
  const Trial trial = estimate_unique_bytes(1, 40000, kMiB);
  REQUIRE(trial.estimate.is_exact);
  REQUIRE(trial.estimate.value == trial.truth);
}

TEST_CASE("threads find the same duplicates as a set does, and their work can be rolled back") {
  std::mt19937_64 random(1);
  analyze::Index index(16 * kMiB, 4);
  std::set<u64> seen;
  for (int round = 0; round < 6; ++round) {
    const bool is_kept = round != 3;
    std::set<u64> with_round = seen;
    std::vector<analyze::Index::Chunk> chunks;
    double duplicate_bytes = 0;
    while (chunks.size() < 20000) {
      const u64 name = random() % 100000;
      const auto key = analyze::Key::of({reinterpret_cast<const u8*>(&name), sizeof name});
      chunks.push_back({key.high, key.low, 10});
      duplicate_bytes += with_round.insert(name).second ? 0 : 10;
    }
    index.begin_transaction();
    REQUIRE(index.add_all(chunks) == duplicate_bytes);
    is_kept ? index.commit_transaction() : index.roll_back_transaction();
    if (is_kept) seen = with_round;
    REQUIRE(index.size() == seen.size());
  }
}

TEST_CASE("rolling back a transaction undoes what it added to a chunk with holes") {
  analyze::Index index(kMiB);
  const analyze::Key key{1, 2};
  index.add(key, 100);
  index.begin_transaction();
  REQUIRE(index.add(key, 300) == 100);
  REQUIRE(index.add(key, 400) == 300);
  index.roll_back_transaction();
  REQUIRE(index.add(key, 200) == 100);
}

TEST_CASE("a sample's confidence interval contains the true value for about 95% of seeds") {
  constexpr u64 kSeeds = 200;
  u64 held = 0;
  for (u64 seed = 0; seed < kSeeds; ++seed) {
    const Trial trial = estimate_unique_bytes(seed, 4000, 16 * kKiB);
    REQUIRE(!trial.estimate.is_exact);
    held += holds_truth(trial) ? 1 : 0;
  }
  REQUIRE(held >= 182);
  REQUIRE(held <= 198);
}

TEST_CASE("sampling 100 million chunks in 16M", "[.][sampling]") {
  constexpr u64 kSeeds = 100;
  u64 held = 0;
  double worst = 0;
  for (u64 seed = 0; seed < kSeeds; ++seed) {
    const Trial trial = estimate_unique_bytes(seed, 100'000'000, 16 * kMiB);
    held += holds_truth(trial) ? 1 : 0;
    worst = std::max(
        worst,
        std::abs(static_cast<double>(trial.estimate.value) / static_cast<double>(trial.truth) - 1));
  }
  WARN("the worst error is " << 100 * worst << "%; " << held << " of " << kSeeds
                             << " intervals hold");
  REQUIRE(worst < 0.01);
}

}  // namespace dragon::test
