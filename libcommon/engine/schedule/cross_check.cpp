#include "engine/schedule/cross_check.h"

namespace dragon {

TaskPtr CrossCheck::intercept(WorkerId worker, const TaskPtr& task, TaskResult& result) {
  if (std::ranges::all_of(result.spans, &SpanResult::missed_cache)) return nullptr;
  Record& record = records_.at(worker);
  if (!record.is_unverified && !sample_(random_)) {
    record.was_trusted = true;
    return nullptr;
  }
  // The CPU may already hold a copy of the task, so the check needs a different id.
  auto check = std::make_shared<Task>(*task);
  check->id = ~task->id;
  pending_.emplace(check->id, PendingCheck{worker, task, std::move(result)});
  return check;
}

CrossCheck::Verdict CrossCheck::judge(TaskResult check) {
  PendingCheck held = std::move(pending_.extract(check.task).mapped());
  Verdict verdict{held.suspect, held.task, std::move(check), nullptr};
  verdict.result.task = held.task->id;
  bool compared = false;
  for (size_t i = 0; i < held.task->spans.size(); ++i) {
    const Span& span = held.task->spans[i];
    SpanResult& truth = verdict.result.spans[i];
    const std::optional<InputError>& claimed_error = held.claim.spans[i].input_error;
    if (claimed_error && !truth.input_error && !held.claim.spans[i].missed_cache())
      verdict.unread = {span.file->path, *claimed_error};
    // Compare only if both reads succeeded, which shows that the file is still as it was listed.
    if (truth.input_error || claimed_error) continue;
    if (truth.by_spec == held.claim.spans[i].by_spec) {
      compared = true;
    } else if (!span.inline_data && span.file->kind == FileKind::block_device) {
      truth = {InputError{InputError::Kind::changed}};  // stat() does not show device writes.
    } else {
      verdict.wrong_about = span.file;
    }
  }
  if (compared && !verdict.wrong_about) records_.at(held.suspect).is_unverified = false;
  return verdict;
}

}  // namespace dragon
