#include "engine/job_backlog.h"

#include "base/limits.h"
#include "base/thread.h"
#include "io/spill_codec.h"

namespace dragon {

template <class Archive>
void serialize(Archive& archive, QueuedFile& queued) {
  auto& [file, recipe, position] = queued;
  serialize_owned(archive, file);
  serialize_shared(archive, recipe);
  archive(position);
}

JobBacklog::JobBacklog(Job& job, std::function<void(std::exception_ptr)> on_failure)
    : job_(job), on_failure_(std::move(on_failure)), thread_(start_thread([this] { run(); })) {}

void JobBacklog::add(std::vector<QueuedFile> files) {
  const std::lock_guard lock(mutex_);
  for (QueuedFile& queued : files) {
    bytes_ += queued.file->identity.size;
    const size_t memory = sizeof(File) + queued.file->path.size();
    files_.push(std::move(queued), memory);
  }
  changed_.notify_all();
}

bool JobBacklog::wait_for_room(bool until_empty, Clock::duration timeout) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, timeout, [&] {
    return is_cancelled_ || (until_empty ? files_.empty() : !files_.is_full());
  });
}

void JobBacklog::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

void JobBacklog::cancel() {
  job_.cancel_input();
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  changed_.notify_all();
}

void JobBacklog::run() try {
  while (job_.wait_for_room()) {
    std::vector<QueuedFile> batch = take_batch();
    if (batch.empty()) break;
    for (auto& [file, recipe, position] : batch)
      job_.submit(std::move(file), nullptr, std::move(recipe), position);
    job_.flush();
  }
  job_.close();
} catch (...) {
  on_failure_(std::current_exception());
}

// Returns no files once the backlog is closed and empty, or cancelled.
std::vector<QueuedFile> JobBacklog::take_batch() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_cancelled_ || is_closed_ || !files_.empty(); });
  std::vector<QueuedFile> batch;
  while (!is_cancelled_ && !files_.empty() && batch.size() < limits::kBlockEntriesMax)
    bytes_ -= batch.emplace_back(files_.pop()).file->identity.size;
  changed_.notify_all();
  return batch;
}

}  // namespace dragon
