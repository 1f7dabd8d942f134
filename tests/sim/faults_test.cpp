// The real planner, crew, scheduler, connection state and assembler, over fake workers that fail.
// DRAGON_SEED=N replays one seed.
#include "base/error.h"
#include "base/machine.h"
#include "engine/assemble/assembler.h"
#include "engine/dispatcher.h"
#include "engine/plan/planner.h"
#include "sim/fake_workers.h"
#include "support/catch.h"
#include "support/scratch.h"

namespace dragon::test {
namespace {

struct Story {
  bool operator==(const Story&) const = default;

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
        settings_(choose_settings()),
        recipe_(random_recipe(world_.random, {Algorithm::blake3, Algorithm::sha256, Algorithm::md5,
                                              Algorithm::xxh128, Algorithm::crc32c})),
        dispatcher_(settings_, Dispatcher::Term::run, seed, log_),
        planner_(recipe_, {65536, u64{2048} << between(world_.random, 0, 2), 2, true}) {
    log_.use_levels(Log::Level::error);
    hire();
    for (u64 count = between(world_.random, 1, 4); count != 0; --count)
      add_file(std::to_string(count));
  }

  Story run() {
    Story story;
    try {
      // One worker is always healthy, and could do it all in a few minutes.
      while (!assembler_.empty() &&
             world_.timeline.now().time_since_epoch() < std::chrono::minutes(30))
        step();
    } catch (const WorkerError& error) {
      story.error = error.what();
    }
    story.has_right_output = found_.lines() == expected_.lines();
    story.length = world_.timeline.now().time_since_epoch();
    story.retries = dispatcher_.retries();
    for (const WorkerStats& worker : dispatcher_.stats()) story.errors += worker.errors;
    return story;
  }

 private:
  WorkerSettings choose_settings() {
    WorkerSettings settings;
    if (world_.happens(0.5)) settings.use = {WorkerKind::remote};
    settings.policy.strategy = static_cast<Strategy>(world_.random() % kStrategyNames.size());
    settings.cross_check = world_.happens(0.3) ? 1 : 0.05;
    return settings;
  }

  // Refusals may rightly end a run that cannot use the CPU, and only a full check stops every lie.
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

  void hire() {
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
    const FileId id = assembler_.open(file, true).file;
    planner_.add({id, 0}, file, true);
    planner_.supply(id, bytes, true);
  }

  void step() {
    const Clock::time_point now = world_.timeline.now();
    for (; !world_.events.empty(); world_.events.pop_front()) {
      std::optional<Dispatcher::Answer> answer =
          dispatcher_.handle(std::move(world_.events.front()), now);
      for (size_t i = 0; answer && i < answer->task->spans.size(); ++i) {
        planner_.complete(answer->task->spans[i], answer->result.spans[i]);
        assembler_.accept(answer->task->spans[i], std::move(answer->result.spans[i]));
      }
      if (!dispatcher_.take_abandoned().empty()) throw WorkerError("a task", "abandoned");
    }
    assembler_.report();
    for (const Assembler::Request& request : assembler_.take_requests()) {
      if (const auto* rescan = std::get_if<Rescan>(&request)) planner_.rescan(*rescan);
      if (const auto* closed = std::get_if<Assembler::Closed>(&request))
        planner_.drop(closed->file);
    }
    if (assembler_.empty()) return;
    do {
      for (const TaskPtr& task : planner_.plan(assembler_.plan_limit(kMiB)))
        dispatcher_.add_task(task);
    } while (dispatcher_.dispatch(now, assembler_.bytes_total() - assembler_.bytes_done()));
    if (world_.events.empty()) world_.timeline.step(now + limits::kTick);
  }

  World world_;
  WorkerSettings settings_;
  RecipePtr recipe_;
  Log log_{"simulation"};
  std::vector<std::unique_ptr<Worker>> workers_;
  Dispatcher dispatcher_;
  Planner planner_;
  Transcript expected_{recipe_};
  Transcript found_{recipe_};
  Assembler assembler_{recipe_, found_, 0};
};

}  // namespace

TEST_CASE("no crash, stall, or late, doubled, damaged or wrong answer changes the output") {
  const std::optional<u64> only = parse_count(environment_variable("DRAGON_SEED").value_or(""));
  const u64 count = environment_variable("ASAN_OPTIONS") ? 200 : 1000;
  u64 with_retries = 0;
  u64 with_errors = 0;
  for (u64 seed = only.value_or(0); seed < (only ? *only + 1 : count); ++seed) {
    const Story story = Cluster(seed).run();
    CAPTURE(seed, story.error, Seconds(story.length).count());
    REQUIRE(story.error.empty());
    REQUIRE(story.has_right_output);
    with_retries += story.retries != 0 ? 1 : 0;
    with_errors += story.errors != 0 ? 1 : 0;
  }
  REQUIRE((only || (with_retries > count / 2 && with_errors > count / 4)));
}

TEST_CASE("a seed replays exactly") {
  for (u64 seed = 0; seed < 20; ++seed) REQUIRE(Cluster(seed).run() == Cluster(seed).run());
}

TEST_CASE("the simulation catches a planted bug") {
  u64 seed = 0;
  for (; seed < 1000; ++seed) {
    const Story story = Cluster(seed, true).run();
    if (story.error.empty() && !story.has_right_output) break;
  }
  REQUIRE(seed < 1000);
}

}  // namespace dragon::test
