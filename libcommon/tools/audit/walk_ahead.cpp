#include "tools/audit/walk_ahead.h"

#include "base/thread.h"
#include "base/timeouts.h"

namespace dragon::audit {

WalkAhead::WalkAhead(const std::string& directory, WalkSettings settings)
    : walk_(root_, std::move(settings)) {
  walk_.add(directory);
  next_ = start_async([this] { return fill(); });
}

WalkAhead::Batch WalkAhead::next() {
  Batch batch = next_.get();
  if (!batch.is_last) next_ = start_async([this] { return fill(); });
  return batch;
}

// On slow storage a batch ends early, so that its user can watch the time.
WalkAhead::Batch WalkAhead::fill() {
  constexpr size_t kBatchBytes = 1 * kMiB;
  const Clock::time_point end = Clock::now() + kTick / 2;
  Batch batch{.is_of_second_pass = is_in_second_pass_};
  for (size_t bytes = 0; bytes < kBatchBytes && Clock::now() < end;) {
    std::optional<Walk::Item> item = walk_.next();
    if (!item) {
      is_in_second_pass_ = true;
      batch.is_last = !walk_.start_second_pass();
      break;
    }
    bytes += sizeof *item + std::visit([](const auto& kind) { return kind.path.size(); }, *item);
    batch.items.push_back(std::move(*item));
  }
  return batch;
}

}  // namespace dragon::audit
