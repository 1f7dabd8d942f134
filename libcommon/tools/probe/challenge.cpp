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
      recipe.specs.push_back({row.id, CutMode::fixed_chunks, kChunkBytes});
  }
  const Span span{.file = std::make_shared<const File>(File{.kind = FileKind::stream}),
                  .length = kDataBytes,
                  .reaches_file_end = true,
                  .inline_data = {{share(random_bytes(kDataBytes))}}};
  task_ = std::make_shared<const Task>(Task{id,
                                            std::make_shared<const Recipe>(recipe),
                                            {span},
                                            kDataBytes,
                                            requirements_of(recipe, span)});
}

std::string Challenge::examine(const TaskResult& result) const {
  if (result.spans.at(0).input_error) return "it returned no digests";
  // The portable kernels are the least likely to share a bug with the device.
  const TaskResult expected = run_on_this_thread(task_, kernels::SimdLevel::portable);
  for (size_t i = 0; i < task_->recipe->specs.size(); ++i) {
    if (result.spans[0].by_spec.at(i) != expected.spans[0].by_spec[i])
      return "it returned wrong " + std::string(name_of(task_->recipe->specs[i])) + " digests";
  }
  return "";
}

}  // namespace dragon::probe
