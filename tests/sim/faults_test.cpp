// The real Coordinator and connection state machines, over fake workers that fail.
// DRAGON_SEED=N replays one seed.
#include "base/error.h"
#include "base/machine.h"
#include "base/timeouts.h"
#include "sim/fake_workers.h"
#include "support/catch.h"
#include "support/scratch.h"
#include "support/simulated_engine.h"

namespace dragon::test {
namespace {

struct Trace {
  bool operator==(const Trace&) const = default;

  bool has_right_output = false;
  std::string error;
  Clock::duration length{};
  u64 retries = 0;
  u64 errors = 0;
};

class Cluster {
 public:
  explicit Cluster(u64 seed, bool checksums_miss_damage = false)
      : world_{.random = Random(seed), .checksums_miss_damage = checksums_miss_damage},
        settings_(choose_settings(seed)),
        recipe_(random_recipe(world_.random, {Algorithm::blake3, Algorithm::sha256, Algorithm::md5,
                                              Algorithm::xxh128, Algorithm::crc32c})),
        engine_(settings_, {65536, u64{2048} << between(world_.random, 0, 2), 2, true},
                MemoryPlan(8 * kMiB), std::ref(found_)) {
    add_workers();
    for (u64 count = between(world_.random, 1, 4); count != 0; --count)
      add_file(std::to_string(count));
    engine_.close();
  }

  Trace run() {
    Trace trace;
    try {
      // One worker is always healthy, and could do it all in a few minutes.
      while (!engine_.is_done() &&
             world_.timeline.now().time_since_epoch() < std::chrono::minutes(30))
        step();
    } catch (const WorkerError& error) {
      trace.error = error.what();
    }
    trace.has_right_output = found_.lines() == expected_.lines();
    trace.length = world_.timeline.now().time_since_epoch();
    const PoolStatus pool = engine_.status().pool;
    trace.retries = pool.retries;
    for (const WorkerStats& worker : pool.workers) trace.errors += worker.errors;
    return trace;
  }

 private:
  DispatchSettings choose_settings(u64 seed) {
    DispatchSettings settings{.seed = seed};
    if (world_.happens(0.5)) settings.use = {WorkerKind::remote};
    settings.policy.strategy = static_cast<Strategy>(world_.random() % kStrategyNames.size());
    settings.cross_check = world_.happens(0.3) ? 1 : 0.05;
    return settings;
  }

  // Inject refusals only if the CPU may take over, and wrong digests only if every result is
  // cross-checked. Otherwise the run could legitimately fail.
  Faults choose_faults() {
    const auto rate = [&] { return world_.happens(0.5) ? world_.some(0.01, 0.2) : 0; };
    return {rate(),
            rate(),
            rate(),
            rate(),
            rate(),
            settings_.use.empty() ? 4 * rate() : 0,
            settings_.cross_check == 1 && world_.happens(0.3)};
  }

  void add_workers() {
    workers_.push_back(std::make_unique<FakeDevice>(world_, WorkerKind::cpu, Faults{}));
    if (!settings_.use.empty()) workers_.push_back(std::make_unique<FakeServer>(world_, Faults{}));
    if (settings_.use.empty())
      workers_.push_back(std::make_unique<FakeDevice>(world_, WorkerKind::gpu, choose_faults()));
    for (u64 count = between(world_.random, 1, 4); count != 0; --count)
      workers_.push_back(std::make_unique<FakeServer>(world_, choose_faults()));
  }

  void add_file(const std::string& name) {
    const auto file = std::make_shared<const File>(File{.path = name});
    const SharedBytes bytes =
        share(patchy_bytes(world_.random, name == "1" ? between(world_.random, 40000, 120000)
                                                      : awkward_length(world_.random, 20000)));
    expected_.expect(*file, bytes.bytes);
    engine_.add(input::Begin{{file, nullptr, recipe_}, ReadMode::from_source});
    engine_.add(input::Data{bytes, true});
  }

  void step() {
    const Clock::time_point now = world_.timeline.now();
    for (WorkerEvent& event : std::exchange(world_.events, {})) engine_.post(std::move(event));
    engine_.advance(now);
    if (world_.events.empty() && !engine_.is_done()) world_.timeline.step(now + kTick);
  }

  World world_;
  DispatchSettings settings_;
  RecipePtr recipe_;
  std::vector<std::unique_ptr<Worker>> workers_;
  Transcript expected_{recipe_};
  Transcript found_{recipe_};
  SimulatedEngine engine_;
};

}  // namespace

TEST_CASE("no crash, stall, or late, doubled, damaged or wrong answer changes the output") {
  const std::optional<u64> only = parse_count(environment_variable("DRAGON_SEED").value_or(""));
  const u64 count = environment_variable("ASAN_OPTIONS") ? 200 : 1000;
  u64 with_retries = 0;
  u64 with_errors = 0;
  for (u64 seed = only.value_or(0); seed < (only ? *only + 1 : count); ++seed) {
    const Trace trace = Cluster(seed).run();
    CAPTURE(seed, trace.error, Seconds(trace.length).count());
    REQUIRE(trace.error.empty());
    REQUIRE(trace.has_right_output);
    with_retries += trace.retries != 0 ? 1 : 0;
    with_errors += trace.errors != 0 ? 1 : 0;
  }
  REQUIRE((only || (with_retries > count / 2 && with_errors > count / 4)));
}

TEST_CASE("a seed replays exactly") {
  for (u64 seed = 0; seed < 20; ++seed) REQUIRE(Cluster(seed).run() == Cluster(seed).run());
}

TEST_CASE("the simulation catches a planted bug") {
  u64 seed = 0;
  for (; seed < 1000; ++seed) {
    const Trace trace = Cluster(seed, true).run();
    if (trace.error.empty() && !trace.has_right_output) break;
  }
  REQUIRE(seed < 1000);
}

}  // namespace dragon::test
