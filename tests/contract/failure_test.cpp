// What every kind of worker must do when a file fails, or when its work is no longer wanted.
#include "contract/workers.h"
#include "support/catch.h"

namespace dragon::test {
namespace {

namespace fs = std::filesystem;

struct Interrupted {};

// An engine with one kind of worker, and a directory for its files.
class Fixture {
 public:
  explicit Fixture(WorkerKind kind)
      : engine(only(kind, kMiB), algorithms_of(*recipe),
               std::make_shared<Storage>(Root(), StorageSettings{}), log_) {}

  void deliver(Job& job, const std::function<void(const FileResult&)>& on_result) {
    for (Job::News news; !news.has_ended;) {
      notifier.wait();
      news = job.poll(true, on_result);
      if (news.error) job.throw_error(news.error);
      if (news.status) status = *news.status;
    }
  }

  std::vector<FileResult> hash(const std::vector<FilePtr>& files) {
    Job job(engine, {}, notifier);
    for (const FilePtr& file : files) job.submit(file, nullptr, recipe);
    job.close();
    std::vector<FileResult> results;
    deliver(job, [&](const FileResult& result) { results.push_back(result); });
    return results;
  }

  // Calls `act` with the first chunks of a file that is so long that most of it is still unplanned.
  std::optional<InputError> interrupt_long_file(const std::function<void(const File&)>& act) {
    fs::resize_file(scratch.write("long", {})->path, kGiB);
    const Root root;
    const File listed =
        Opener(root).examine_again({scratch.path("long"), scratch.path("long").size()});
    Job job(engine, {.block_bytes = limits::kBlockBytesMin}, notifier);
    job.submit(std::make_shared<File>(listed), nullptr,
               recipe_of({{Algorithm::blake3, CutMode::fixed_chunks, 512}}));
    job.close();
    std::optional<InputError> error;
    deliver(job, [&](const FileResult& result) {
      if (!result.is_last()) act(listed);
      if (result.error() != nullptr) error = *result.error();
    });
    return error;
  }

  void require_right_digest_of(const FileResult& result, const Bytes& bytes) const {
    REQUIRE(result.digests() != nullptr);
    REQUIRE(std::ranges::equal(result.digests()->by_spec.at(0).bytes(),
                               reference_digest(Algorithm::blake3, bytes)));
    for (const WorkerStats& worker : status.pool.workers)
      REQUIRE((worker.is_alive && worker.errors == 0));
  }

  void require_that_it_still_works() {
    require_right_digest_of(hash({scratch.write("after", content)}).at(0), content);
  }

 private:
  Log log_{"test"};

 public:
  const Bytes content = Bytes(100001, 7);
  const RecipePtr recipe = recipe_of({{Algorithm::blake3}});
  Scratch scratch;
  Engine engine;
  Notifier notifier;
  JobStatus status;
};

}  // namespace

TEST_CASE("an unreadable file gets a typed error, and other files and the worker are unaffected") {
  for (const WorkerKind kind : kKinds) {
    CAPTURE(name_of(kind));
    Fixture test(kind);
    std::vector<FilePtr> files;
    for (const char* name : {"first", "gone", "directory", "last"})
      files.push_back(test.scratch.write(name, test.content));
    fs::remove(files[1]->path);
    fs::remove(files[2]->path);
    fs::create_directory(files[2]->path);

    const std::vector<FileResult> results = test.hash(files);
    REQUIRE(results.size() == 4);
    test.require_right_digest_of(results[0], test.content);
    const auto& gone = std::get<InputError>(results[1].outcome);
    REQUIRE(std::pair(gone.kind, gone.error_number) == std::pair(InputError::Kind::system, ENOENT));
    REQUIRE(std::get<InputError>(results[2].outcome).kind == InputError::Kind::not_regular);
    test.require_right_digest_of(results[3], test.content);
  }
}

TEST_CASE("a file that has shrunk since it was listed is read again at its new size") {
  for (const WorkerKind kind : kKinds) {
    CAPTURE(name_of(kind));
    Fixture test(kind);
    const FilePtr file = test.scratch.write("file", Bytes(3 * kMiB, 7));
    fs::resize_file(file->path, test.content.size());
    test.require_right_digest_of(test.hash({file}).at(0), test.content);
    REQUIRE(test.status.files_reread == 1);
  }
}

TEST_CASE("a file that shrinks after some of its chunks were delivered fails as changed") {
  for (const WorkerKind kind : kKinds) {
    CAPTURE(name_of(kind));
    Fixture test(kind);
    const auto error =
        test.interrupt_long_file([](const File& file) { fs::resize_file(file.path, 1); });
    REQUIRE(error.value().kind == InputError::Kind::changed);
    test.require_that_it_still_works();
  }
}

TEST_CASE("a cancelled job's tasks are dropped, and the worker goes on to the next job") {
  for (const WorkerKind kind : kKinds) {
    CAPTURE(name_of(kind));
    Fixture test(kind);
    REQUIRE_THROWS_AS(test.interrupt_long_file([](const File&) { throw Interrupted(); }),
                      Interrupted);
    test.require_that_it_still_works();
    for (const WorkerStats& worker : test.status.pool.workers) REQUIRE(worker.bytes < kGiB / 2);
  }
}

TEST_CASE("an engine that is destroyed with tasks running stops its workers and frees their data") {
  for (const WorkerKind kind : kKinds) {
    CAPTURE(name_of(kind));
    std::weak_ptr<const Bytes> watched;
    {
      Fixture test(kind);
      Job job(test.engine, {}, test.notifier);
      const auto data = std::make_shared<const Bytes>(kMiB, 7);
      watched = data;
      job.add(input::Begin{{std::make_shared<File>(), nullptr,
                            recipe_of({{Algorithm::blake3, CutMode::fixed_chunks, 4096}})},
                           ReadMode::from_source});
      for (int i = 0; i < 1000; ++i) job.add(input::Data{{data, *data}});
      job.flush();
      REQUIRE_THROWS_AS(test.deliver(job, [](const FileResult&) { throw Interrupted(); }),
                        Interrupted);
    }
    REQUIRE(watched.expired());
    Fixture(kind).require_that_it_still_works();
  }
}

}  // namespace dragon::test
