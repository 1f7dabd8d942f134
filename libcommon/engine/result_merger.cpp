#include "engine/result_merger.h"

#include "base/check.h"
#include "engine/assemble/assembler.h"
#include "io/spill_codec.h"

namespace dragon {
namespace {

// After this many results in a row, the sink's thread goes back to polling the jobs.
constexpr int kResultsInARowMax = 1024;

}  // namespace

template <class Archive>
void serialize(Archive& archive, FileResult& result) {
  auto& [submission, runs, outcome, note] = result;
  auto& [file, ranges, recipe, cookie] = submission;
  serialize_owned(archive, file);
  serialize_shared(archive, ranges);
  serialize_shared(archive, recipe);
  if constexpr (Archive::is_loading::value) cookie = u64{0};
  archive(std::any_cast<u64&>(cookie), runs, outcome, note);
}

void ResultMerger::add(size_t job, FileResult&& result) {
  SpillQueue<FileResult>& early = jobs_[job].early;
  if (early.empty() && position_of(result) == next_position_) return pass_on(result);
  const size_t bytes = memory_of(result.submission) + memory_of(result.runs) + result.note.size();
  early.push(std::move(result), bytes);
}

bool ResultMerger::pass_on() {
  int count = 0;
  for (Results* job = nullptr; count < kResultsInARowMax && (job = next_job()) != nullptr; ++count)
    pass_on(job->early.pop());
  return count != 0;
}

bool ResultMerger::is_done() const {
  return std::ranges::all_of(jobs_,
                             [](const Results& job) { return job.has_ended && job.early.empty(); });
}

// The job that holds the next result, or null if that has yet to come.
ResultMerger::Results* ResultMerger::next_job() {
  Results* earliest = nullptr;
  bool may_get_earlier = false;
  for (Results& job : jobs_) {
    if (job.early.empty()) {
      may_get_earlier |= !job.has_ended;
    } else if (position_of(job.early.front()) == next_position_) {
      return &job;
    } else if (earliest == nullptr ||
               position_of(job.early.front()) < position_of(earliest->early.front())) {
      earliest = &job;
    }
  }
  return allows_gaps_ && !may_get_earlier ? earliest : nullptr;
}

void ResultMerger::pass_on(const FileResult& result) {
  const u64 position = position_of(result);
  CHECK(position == next_position_ || (allows_gaps_ && position > next_position_));
  next_position_ = position + (result.is_last() ? 1 : 0);
  sink_(result);
}

}  // namespace dragon
