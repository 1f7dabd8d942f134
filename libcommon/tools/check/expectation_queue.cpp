#include "tools/check/expectation_queue.h"

#include "base/thread.h"

namespace dragon::check {

ExpectationQueue::ExpectationQueue(Expectations& expectations)
    : expectations_(expectations), thread_(start_thread([this] { run(); })) {}

const ExpectationQueue::Item* ExpectationQueue::peek() {
  while (used_ == taken_.items.size()) {
    if (taken_.error) std::rethrow_exception(taken_.error);
    if (taken_.is_last) return nullptr;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_cancelled_ || parsed_; });
    if (is_cancelled_) throw Cancellation::Cancelled();
    taken_ = std::exchange(parsed_, {}).value();
    used_ = 0;
    changed_.notify_all();
  }
  return &taken_.items[used_];
}

void ExpectationQueue::cancel() {
  expectations_.cancel();
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  changed_.notify_all();
}

// A batch ends with its manifest, so that few are open at once. From a pipe it has a single item,
// since the next may be long in coming.
ExpectationQueue::Batch ExpectationQueue::parse_batch() {
  constexpr size_t kBatchBytes = 64 * kKiB;
  Batch batch;
  try {
    for (size_t bytes = 0; bytes < kBatchBytes;) {
      batch.is_last = expectations_.peek() == nullptr;
      if (batch.is_last) break;
      const auto* const file =
          std::get_if<Expectation>(&batch.items.emplace_back(expectations_.take()));
      batch.is_at_hand = expectations_.is_at_hand();
      if (file == nullptr || !batch.is_at_hand) break;
      bytes += sizeof(Item) + file->path.size();
    }
  } catch (...) {
    batch.error = std::current_exception();
    batch.is_last = true;
  }
  return batch;
}

void ExpectationQueue::run() {
  name_this_thread("manifest");
  for (bool has_ended = false; !has_ended;) {
    Batch batch = parse_batch();
    has_ended = batch.is_last;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_cancelled_ || !parsed_; });
    if (is_cancelled_) return;
    parsed_ = std::move(batch);
    changed_.notify_all();
  }
}

}  // namespace dragon::check
