// The real Coordinator, DeviceQueue and BatchBuilder on one thread, with results in a seeded
// random order.
#include "engine/workers/batch_builder.h"
#include "engine/workers/hashers.h"
#include "sim/simulated_loader.h"
#include "support/catch.h"
#include "support/scratch.h"
#include "support/simulated_engine.h"

namespace dragon::test {
namespace {

// Drives a SimulatedEngine, and also acts as its only worker.
class Simulation final : Worker {
 public:
  Simulation(Random& random, SimulatedEngine::Sink sink)
      : random_(random),
        engine_({}, {u64{65536} << between(random, 0, 2), u64{16384} << between(random, 0, 4), 2},
                MemoryPlan(between(random, 0, 1) * 8 * kMiB), std::move(sink)),
        loader_(random, between(random, 0, 2) * 512 * kKiB) {
    engine_.on_command = [this](Command& command) { loader_.execute(command); };
    const size_t window = between(random, 1, 6);
    engine_.post(event::Joined{
        this, {"cpu", WorkerKind::cpu, {AlgorithmSet().set(), true, window, window}}});
  }

  void add_reference(const Submission& submission) { engine_.add(input::Begin{submission}); }

  // The file goes back and forth between the Loader and the page cache.
  void add_cold(const Submission& submission, const Bytes& bytes) {
    loader_.add_file(*submission.file, bytes);
    engine_.add(input::Begin{submission, random_() % 2 == 0 ? ReadMode::cached : ReadMode::loaded});
  }

  void add_inline(const Submission& submission, const Bytes& bytes) {
    engine_.add(input::Begin{submission, ReadMode::from_source});
    for (size_t at = 0, length = 1; length != 0; at += length) {
      length = std::min<size_t>(bytes.size() - at, between(random_, 1, 100000));
      // A copy, so that ASan notices if it is released too soon.
      const auto piece =
          std::make_shared<const Bytes>(bytes.data() + at, bytes.data() + at + length);
      const bool last = length == 0 || (at + length == bytes.size() && random_() % 2 == 0);
      engine_.add(input::Data{{piece, *piece}, last});
      while (random_() % 3 != 0 && step()) {
      }
      if (last) break;
    }
  }

  JobStatus finish() {
    engine_.close();
    while (step()) {
    }
    REQUIRE(engine_.is_done());
    REQUIRE(engine_.status().bytes_done == engine_.status().bytes_total);
    // Whatever is hashed again after a miss in the cache counts only once.
    REQUIRE(engine_.status().pool.workers.at(0).bytes == engine_.status().bytes_total);
    return engine_.status();
  }

  size_t rescans() const { return rescans_; }

 private:
  void submit(TaskPtr task) override {
    for (const Span& span : task->spans) rescans_ += span.rescan_spec ? 1 : 0;
    running_.push_back(std::move(task));
  }

  bool step() {
    engine_.advance({});
    if ((running_.empty() || random_() % 2 == 0) && loader_.step()) {
      engine_.post(event::FromLoader{loader_.take_events()});
      return true;
    }
    if (running_.empty()) return false;
    std::swap(running_[random_() % running_.size()], running_.back());
    const TaskPtr task = running_.back();
    running_.pop_back();
    if (random_() % 8 == 0) execute(task);  // As though its first worker had been lost.
    TaskResult result = execute(task);
    for (size_t i = 0; i < task->spans.size(); ++i) {
      if (task->spans[i].mode == ReadMode::cached && random_() % 4 == 0)
        result.spans[i] = {InputError{InputError::Kind::not_cached}};
    }
    engine_.post(event::Finished{this, std::move(result)});
    return true;
  }

  // The real page cache has no part in it.
  TaskResult execute(const TaskPtr& given) {
    const auto task = std::make_shared<Task>(*given);
    for (Span& span : task->spans) span.mode = ReadMode::blocking;
    const BatchShape shape{between(random_, 4096, 200000), between(random_, 1, 4)};
    TaskQueue queue(1);
    queue.push(task);
    BatchBuilder builder(queue, storage_, [&](const Task&) { return shape; });
    BatchBuilder::ReadBatch batch;
    Bytes buffer(shape.bytes * between(random_, 1, 2));
    while (builder.admit()) {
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
  SimulatedEngine engine_;
  SimulatedLoader loader_;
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
  Simulation simulation(random, std::ref(found));
  simulation.add_reference({file, nullptr, cdc_recipe()});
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
  for (u64 seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    // Each file has one of two recipes, and a cookie that says which.
    const std::array recipes{random_recipe(random, algorithms), random_recipe(random, algorithms)};
    std::array expected{Transcript(recipes[0]), Transcript(recipes[1])};
    std::array found = expected;
    std::string order;
    Simulation simulation(random, [&](const FileResult& result) {
      found.at(std::any_cast<size_t>(result.submission.cookie))(result);
      if (result.is_last()) order += result.submission.file->path.back();
    });
    for (u64 count = between(random, 1, 5); count != 0; --count) {
      const Bytes bytes = patchy_bytes(
          random, count == 1 ? between(random, 0, 900000) : awkward_length(random, 300000));
      const size_t which = random() % 2;
      const Submission submission{scratch.write(std::to_string(count), bytes), nullptr,
                                  recipes.at(which), which};
      expected.at(which).expect(*submission.file, bytes);
      const u64 way = random() % 4;
      way == 0   ? simulation.add_reference(submission)
      : way == 1 ? simulation.add_inline(submission, bytes)
                 : simulation.add_cold(submission, bytes);
    }
    simulation.finish();
    REQUIRE((found[0].lines() == expected[0].lines() && found[1].lines() == expected[1].lines()));
    REQUIRE(std::string("54321").ends_with(order));
    rescans += simulation.rescans();
  }
  REQUIRE(rescans > 20);
}

TEST_CASE("a file that is submitted with ranges gives the chunks in them, and no others") {
  const Scratch scratch;
  for (u64 seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const DigestSpec spec{kernels::all_algorithms()[seed % kernels::kAlgorithmCount].id,
                          CutMode::fixed_chunks, between(random, 5, 300) << between(random, 7, 10)};
    const Bytes bytes = random_bytes(random, between(random, 0, 900000));
    ByteRanges ranges;
    std::vector<std::pair<u64, Bytes>> expected;
    u64 expected_bytes = 0;
    for (u64 at = 0; at < bytes.size() + spec.bytes; at += spec.bytes) {
      if (random() % 2 == 0) continue;
      ranges.add(at, at + spec.bytes);
      if (at >= bytes.size()) continue;
      const auto chunk = std::span(bytes).subspan(at, std::min(spec.bytes, bytes.size() - at));
      expected.emplace_back(at, reference_digest(spec.algorithm, chunk));
      expected_bytes += chunk.size();
    }

    std::vector<std::pair<u64, Bytes>> found;
    Simulation simulation(random, [&](const FileResult& result) {
      REQUIRE(result.error() == nullptr);
      const size_t size = spec.info().digest_bytes;
      for (const ChunkRun& run : result.runs) {
        for (size_t i = 0; i < run.lengths.size(); ++i)
          found.emplace_back(run.offset + i * spec.bytes,
                             Bytes(&run.digests[i * size], &run.digests[i * size] + size));
      }
    });
    simulation.add_reference({scratch.write("file", bytes), std::make_shared<ByteRanges>(ranges),
                              std::make_shared<Recipe>(Recipe{{spec}})});
    REQUIRE(simulation.finish().pool.workers.at(0).bytes == expected_bytes);
    REQUIRE((found == expected));
  }
}

TEST_CASE("a long run of zeros needs a rescan only where it ends, and other runs are still right") {
  Random random(4);
  Bytes bytes = random_bytes(random, 6000000);
  std::fill(bytes.begin() + 100001, bytes.end() - 100000, 0);
  REQUIRE(rescans_for(bytes) <= 2);
  std::fill(bytes.begin() + 100001, bytes.end() - 100000, 0xff);
  REQUIRE(rescans_for(bytes) > 10);
}

TEST_CASE("a file that keeps changing is tried three times, and then has no digest") {
  const auto recipe = std::make_shared<const Recipe>(Recipe{{DigestSpec{}}});
  Assembler assembler(0);
  const auto file = std::make_shared<const File>(File{.path = "busy"});
  Span span{.attempt = {assembler.open({file, nullptr, recipe}, ReadMode::blocking).file, 0},
            .file = file};
  std::vector<FileResult> results;
  int tries = 0;
  for (; results.empty(); assembler.take_results(results)) {
    ++tries;
    const Span stale = span;
    assembler.accept(span, {InputError{InputError::Kind::changed}});
    if (std::holds_alternative<Assembler::Examine>(assembler.take_requests().back())) {
      REQUIRE(assembler.examined(span.attempt.file, file));
      span.attempt = assembler.restart(span.attempt.file, ReadMode::blocking).attempt;
    }
    assembler.accept(stale, {InputError::from_errno(EIO)});
  }
  REQUIRE(tries == 3);
  REQUIRE(results.at(0).error()->kind == InputError::Kind::changed);
}

TEST_CASE("the link cache forgets the oldest file when it is full") {
  const auto recipe = std::make_shared<const Recipe>(Recipe{{DigestSpec{}}});
  LinkCache cache(4096);
  const auto linked = [](u64 inode) { return File{.identity = {.inode = inode}, .links = 2}; };
  for (u64 inode = 0; inode < 100; ++inode) {
    REQUIRE(cache.admit(linked(inode), recipe) == LinkCache::Part::fills);
    cache.result(linked(inode)).digests = FileDigests{.size = inode};
    cache.leave(linked(inode));
  }
  REQUIRE(cache.admit(linked(99), recipe) == LinkCache::Part::waits);
  REQUIRE(cache.result(linked(99)).digests->size == 99);
  REQUIRE(cache.admit(linked(0), recipe) == LinkCache::Part::fills);
}

}  // namespace dragon::test
