#include "engine/task_loads.h"

namespace dragon {

std::vector<LoadRequest> TaskLoads::begin(TaskPtr task) {
  u64 rank = task->rank.first;
  while (!by_rank_.emplace(rank, task->id).second) ++rank;
  Loading& loading = tasks_[task->id];
  loading.spans = task->spans;
  loading.errors.resize(task->spans.size());
  std::vector<LoadRequest> requests;
  for (u32 i = 0; i < loading.spans.size(); ++i) {
    Span& span = loading.spans[i];
    if (span.inline_data) continue;
    span.inline_data.emplace();
    span.mode = ReadMode::loaded;
    requests.push_back({{std::nullopt, rank, i},
                        span.file,
                        {span.offset, span.readable_end()},
                        span.readable_end() - span.offset});
  }
  loading.loads_left = requests.size();
  loading.original = std::move(task);
  return requests;
}

std::optional<Task> TaskLoads::handle(Loaded& event) {
  Loading& loading = tasks_.at(by_rank_.at(event.id.rank));
  if (event.kind == Loaded::Kind::data) {
    if (!event.bytes.bytes.empty())
      loading.spans[event.id.part].inline_data->push_back(std::move(event.bytes));
    return {};
  }
  loading.errors[event.id.part] = std::move(event.error);
  if (--loading.loads_left != 0) return {};
  by_rank_.erase(event.id.rank);

  Task task = *loading.original;
  task.spans.clear();
  for (size_t i = 0; i < loading.spans.size(); ++i) {
    if (!loading.errors[i]) task.spans.push_back(std::move(loading.spans[i]));
  }
  loading.spans.clear();
  return task;
}

void TaskLoads::restore(TaskId original, TaskSuccess& success) {
  auto found = tasks_.extract(original);
  if (found.empty()) return;
  std::vector<SpanResult> results = std::exchange(success.result.spans, {});
  auto next = results.begin();
  for (std::optional<InputError>& error : found.mapped().errors)
    success.result.spans.push_back(error ? SpanResult{std::move(error)} : std::move(*next++));
  success.task = std::move(found.mapped().original);
}

}  // namespace dragon
