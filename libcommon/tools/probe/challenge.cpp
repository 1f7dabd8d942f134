#include "tools/probe/challenge.h"

#include "base/random.h"
#include "engine/workers/cpu/cpu_worker.h"

namespace dragon::probe {
namespace {

// Neither is a round number, so chunks start at many alignments and the last is short.
constexpr size_t kDataBytes = 250'007;
constexpr size_t kChunkBytes = 20'011;

}  // namespace

Challenge::Challenge(TaskId id, const AlgorithmSet& algorithms) {
  Recipe recipe;
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms()) {
    if (algorithms.test(static_cast<size_t>(row.id)))
      recipe.measures.push_back({row.id, Cutting::fixed_chunks, kChunkBytes});
  }
  const Span span{.file = std::make_shared<const File>(File{.kind = FileKind::stream}),
                  .length = kDataBytes,
                  .reaches_file_end = true,
                  .carried = {{share(random_bytes(kDataBytes))}}};
  task_ = std::make_shared<const Task>(Task{
      id, std::make_shared<const Recipe>(recipe), {span}, kDataBytes, demands_of(recipe, span)});
}

std::string Challenge::examine(const TaskResult& result) const {
  if (result.spans.at(0).fault) return "it returned no digests";
  // The kernels that the device is least likely to share a fault with.
  const TaskResult expected = run_here(task_, kernels::SimdLevel::portable);
  for (size_t i = 0; i < task_->recipe->measures.size(); ++i) {
    if (result.spans[0].measures.at(i) != expected.spans[0].measures[i])
      return "it returned wrong " + std::string(name_of(task_->recipe->measures[i])) + " digests";
  }
  return "";
}

}  // namespace dragon::probe
