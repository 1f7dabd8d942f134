// The real planner, feeder and assembler on one thread, with results returned in a seeded disorder.
#include "engine/assemble/assembler.h"
#include "engine/plan/planner.h"
#include "engine/workers/batch_builder.h"
#include "engine/workers/hashers.h"
#include "support/catch.h"
#include "support/scratch.h"

namespace dragon::test {
namespace {

class Simulation {
 public:
  Simulation(Random& random, const RecipePtr& recipe, ResultSink& report)
      : random_(random),
        planner_(recipe,
                 {u64{65536} << between(random, 0, 2), u64{16384} << between(random, 0, 4), 2}),
        assembler_(recipe, report, 1 << 20),
        result_bytes_max_(between(random, 0, 1) * 1000000) {}

  void add_reference(const FilePtr& file) {
    planner_.add({assembler_.open(file, false).file, 0}, file, false);
  }

  void add_inline(const FilePtr& file, const Bytes& bytes) {
    const FileId id = assembler_.open(file, true).file;
    planner_.add({id, 0}, file, true);
    for (size_t at = 0, length = 1; length != 0; at += length) {
      length = std::min<size_t>(bytes.size() - at, between(random_, 1, 100000));
      // A copy, so that ASan notices if it is released too soon.
      const auto piece =
          std::make_shared<const Bytes>(bytes.data() + at, bytes.data() + at + length);
      const bool last = length == 0 || (at + length == bytes.size() && random_() % 2 == 0);
      planner_.supply(id, {piece, *piece}, last);
      while (random_() % 3 != 0 && step()) {
      }
      if (last) break;
    }
  }

  void finish() {
    while (step()) {
    }
    REQUIRE(assembler_.empty());
    REQUIRE(assembler_.bytes_done() == assembler_.bytes_total());
  }

  size_t rescans() const { return rescans_; }

 private:
  bool step() {
    for (size_t wanted = between(random_, 1, 6); running_.size() < wanted;) {
      const std::vector<TaskPtr> tasks = planner_.plan(assembler_.plan_limit(result_bytes_max_));
      if (tasks.empty()) break;
      running_.insert(running_.end(), tasks.begin(), tasks.end());
    }
    if (running_.empty()) return false;
    std::swap(running_[random_() % running_.size()], running_.back());
    const TaskPtr task = running_.back();
    running_.pop_back();

    if (random_() % 8 == 0) execute(task);  // As though its first worker had been lost.
    TaskResult result = execute(task);
    for (size_t i = 0; i < task->spans.size(); ++i) {
      planner_.complete(task->spans[i], result.spans[i]);
      assembler_.accept(task->spans[i], std::move(result.spans[i]));
    }
    assembler_.report();
    for (const Assembler::Request& request : assembler_.take_requests()) {
      if (const auto* consumed = std::get_if<Assembler::Consumed>(&request)) {
        planner_.release(consumed->file, consumed->offset);
      } else if (const auto* closed = std::get_if<Assembler::Closed>(&request)) {
        planner_.drop(closed->file);
      } else {
        planner_.rescan(std::get<Rescan>(request));
        ++rescans_;
      }
    }
    return true;
  }

  TaskResult execute(const TaskPtr& task) {
    const BatchShape shape{between(random_, 4096, 200000), between(random_, 1, 4),
                           random_() % 2 == 0};
    TaskQueue queue(1);
    queue.push(task);
    BatchBuilder builder(queue, storage_, [&](const Task&) { return shape; });
    BatchBuilder::ReadBatch batch;
    Bytes buffer(shape.bytes * between(random_, 1, 2));
    while (builder.admit(true)) {
      builder.fill(batch, buffer);
      builder.cut(batch);
      for (size_t i = 0; i < task->recipe->specs.size(); ++i) {
        hashers_.hash(task->recipe->specs[i].algorithm, batch.segments(i));
      }
      for (TaskResult& result : builder.finalize(batch)) return std::move(result);
    }
    return {};
  }

  Random& random_;
  Planner planner_;
  Assembler assembler_;
  size_t result_bytes_max_;
  Storage storage_{Root(), {}};
  Hashers hashers_{levels_under_test().back()};
  std::vector<TaskPtr> running_;
  size_t rescans_ = 0;
};

RecipePtr cdc_recipe() {
  return std::make_shared<const Recipe>(
      Recipe{{{Algorithm::xxh128, CutMode::content_defined_chunks, 1024}}});
}

size_t rescans_for(const Bytes& bytes) {
  const Scratch scratch;
  Random random(1);
  const FilePtr file = scratch.write("image", bytes);
  Transcript expected(cdc_recipe());
  expected.expect(*file, bytes);
  Transcript found(cdc_recipe());
  Simulation simulation(random, cdc_recipe(), found);
  simulation.add_reference(file);
  simulation.finish();
  REQUIRE((found.lines() == expected.lines()));
  return simulation.rescans();
}

}  // namespace

TEST_CASE("the answer depends on nothing but the input and the recipe") {
  std::vector<Algorithm> algorithms;
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms()) algorithms.push_back(row.id);
  const Scratch scratch;
  size_t rescans = 0;
  for (u64 seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const RecipePtr recipe = random_recipe(random, algorithms);
    Transcript expected(recipe);
    Transcript found(recipe);
    Simulation simulation(random, recipe, found);
    for (u64 count = between(random, 1, 5); count != 0; --count) {
      const Bytes bytes = patchy_bytes(
          random, count == 1 ? between(random, 0, 900000) : awkward_length(random, 300000));
      const FilePtr file = scratch.write(std::to_string(count), bytes);
      expected.expect(*file, bytes);
      random() % 2 == 0 ? simulation.add_reference(file) : simulation.add_inline(file, bytes);
    }
    simulation.finish();
    REQUIRE((found.lines() == expected.lines()));
    rescans += simulation.rescans();
  }
  REQUIRE(rescans > 20);
}

TEST_CASE("a long run of zeros needs a repair only where it ends, and other runs are still right") {
  Random random(4);
  Bytes bytes = random_bytes(random, 6000000);
  std::fill(bytes.begin() + 100001, bytes.end() - 100000, 0);
  REQUIRE(rescans_for(bytes) <= 2);
  std::fill(bytes.begin() + 100001, bytes.end() - 100000, 0xff);
  REQUIRE(rescans_for(bytes) > 10);
}

TEST_CASE("a file that keeps changing is tried three times, and then has no digest") {
  const auto recipe = std::make_shared<const Recipe>(Recipe{{DigestSpec{}}});
  Transcript found(recipe);
  Assembler assembler(recipe, found, 0);
  const auto file = std::make_shared<const File>(File{.path = "busy"});
  Span span{.attempt = {assembler.open(file, false).file, 0}, .file = file};
  int tries = 0;
  for (; !assembler.empty(); assembler.report()) {
    ++tries;
    const Span stale = span;
    assembler.accept(span, {InputError{InputError::Kind::changed}});
    if (std::holds_alternative<Assembler::Reread>(assembler.take_requests().back())) {
      span.attempt = assembler.restart(span.attempt.file, file);
    }
    assembler.accept(stale, {InputError::from_errno(EIO)});
  }
  REQUIRE(tries == 3);
  REQUIRE(found.lines() ==
          std::vector<std::string>{"busy failed: changed while it was being read"});
}

TEST_CASE("the link cache forgets the oldest file when it is full") {
  LinkCache cache(std::make_shared<const Recipe>(Recipe{{DigestSpec{}}}), 4096);
  const auto linked = [](u64 inode) { return File{.identity = {.inode = inode}, .links = 2}; };
  for (u64 inode = 0; inode < 100; ++inode) {
    REQUIRE(cache.admit(linked(inode)) == LinkCache::Part::fills);
    cache.result(linked(inode)).digests = FileDigests{.size = inode};
    cache.leave(linked(inode));
  }
  REQUIRE(cache.admit(linked(99)) == LinkCache::Part::waits);
  REQUIRE(cache.result(linked(99)).digests->size == 99);
  REQUIRE(cache.admit(linked(0)) == LinkCache::Part::fills);
}

}  // namespace dragon::test
