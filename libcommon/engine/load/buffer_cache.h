// Keeps freed buffers for reuse, since faulting in new pages costs more than hashing them. Unlike a
// BufferPool, it has buffers of several sizes. Any thread may use it.
#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "base/buffer.h"

namespace dragon {

class BufferCache {
 public:
  // Idle buffers are freed when those and the buffers in use would take more than `bytes_max`.
  explicit BufferCache(size_t bytes_max) : bytes_max_(bytes_max) {}

  Buffer take(size_t bytes) {
    std::unique_lock lock(mutex_);
    if (std::vector<Buffer>& idle = idle_[bytes]; !idle.empty()) {
      Buffer buffer = std::move(idle.back());
      idle.pop_back();
      return buffer;
    }
    bytes_ += bytes;
    for (auto& [size, idle] : idle_) {
      for (; bytes_ > bytes_max_ && !idle.empty(); bytes_ -= size) idle.pop_back();
    }
    lock.unlock();
    return Buffer::mapped(bytes);
  }

  void give_back(Buffer buffer) {
    const std::lock_guard lock(mutex_);
    idle_[buffer.bytes().size()].push_back(std::move(buffer));
  }

  void free_idle() {
    const std::lock_guard lock(mutex_);
    for (auto& [size, idle] : idle_) bytes_ -= size * std::exchange(idle, {}).size();
  }

 private:
  size_t bytes_max_;
  std::mutex mutex_;
  size_t bytes_ = 0;
  std::map<size_t, std::vector<Buffer>> idle_;  // By size.
};

}  // namespace dragon
