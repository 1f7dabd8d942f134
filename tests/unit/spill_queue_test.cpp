#include "io/spill_queue.h"

#include <random>

#include "engine/result_merger.h"
#include "io/spill_codec.h"
#include "support/catch.h"

namespace dragon::test {
namespace {

FileResult result_at(u64 position, bool is_last = true) {
  FileResult result{{std::make_shared<File>(File{.path = std::to_string(position)}), nullptr,
                     std::make_shared<Recipe>(), position},
                    {{.offset = position, .lengths = {7}, .digests = {1, 2}}}};
  if (is_last) result.outcome = FileDigests{position};
  return result;
}

}  // namespace

TEST_CASE("a spill queue gives what a deque does, through any mix of pushes and pops") {
  std::mt19937 random(1);
  SpillQueue<std::string> queue;
  std::deque<std::string> expected;
  for (int round = 0; round < 60; ++round) {
    for (size_t count = random() % 400; count != 0; --count) {
      expected.push_back(std::to_string(random()) + std::string(random() % 4000, 'x'));
      queue.push(expected.back(), expected.back().size());
    }
    for (size_t count = random() % 450; count != 0 && !expected.empty(); --count) {
      REQUIRE(queue.pop() == expected.front());
      expected.pop_front();
    }
    REQUIRE(queue.empty() == expected.empty());
    REQUIRE(!queue.is_full());
  }
}

TEST_CASE("results that wait in a temporary file come back whole and in order") {
  constexpr u64 kFiles = 3000;
  std::vector<FileResult> passed;
  ResultMerger merger([&](const FileResult& result) { passed.push_back(result); });
  merger.add_job();
  merger.add_job();
  InputError error{InputError::Kind::system, EIO, {}, "detail"};
  error.ranges.add(5, 9);
  for (u64 position = 1; position < kFiles; ++position) {
    merger.add(1, result_at(position, false));
    FileResult last = result_at(position);
    if (position == kFiles / 2) last.outcome = error;
    merger.add(1, std::move(last));
  }
  REQUIRE(!merger.pass_on());
  merger.add(0, result_at(0));
  while (merger.pass_on()) {
  }

  REQUIRE(passed.size() == 2 * kFiles - 1);
  for (size_t i = 0; i < passed.size(); ++i) {
    REQUIRE(passed[i].submission.file->path == std::to_string((i + 1) / 2));
    REQUIRE(passed[i].runs.at(0).offset == (i + 1) / 2);
    REQUIRE(passed[i].is_last() == (i % 2 == 0));
  }
  REQUIRE(passed[kFiles].error()->text() == error.text());
}

TEST_CASE("a missing result is passed over only in a stopped run, and once it cannot come") {
  std::vector<std::string> passed;
  ResultMerger merger(
      [&](const FileResult& result) { passed.push_back(result.submission.file->path); });
  for (int job = 0; job < 3; ++job) merger.add_job();
  merger.add(1, result_at(5));
  merger.add(2, result_at(3));
  merger.end_job(1);
  merger.end_job(2);
  merger.allow_gaps();
  REQUIRE(!merger.pass_on());
  merger.end_job(0);
  REQUIRE(merger.pass_on());
  REQUIRE(passed == std::vector<std::string>{"3", "5"});
  REQUIRE(merger.is_done());
}

}  // namespace dragon::test
