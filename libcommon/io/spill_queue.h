// A first-in, first-out queue that keeps its oldest and newest items in memory, and those between
// them in $TMPDIR. One thread at a time may use it.
//
// It serves to work ahead, which is never worth failing for. So if $TMPDIR cannot take more, items
// stay in memory, and is_full() tells the producer to wait.
//
// A source file that calls push() or pop() must include io/spill_codec.h.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "io/spill_file.h"
#include "model/ranges.h"

namespace dragon {

// The objects that spilled items point to. They stay in memory.
using SharedObjects = std::vector<std::shared_ptr<const void>>;

template <class T>
std::string encode_items(const std::vector<T>& items, SharedObjects& shared);
template <class T>
std::vector<T> decode_items(const std::string& bytes, SharedObjects& shared);

// A queue's file. The files of all queues together take at most limits::kQueueSpillBytesMax, and at
// most half of the room in $TMPDIR.
class QueueFile {
 public:
  QueueFile() = default;
  QueueFile(const QueueFile&) = delete;
  QueueFile& operator=(const QueueFile&) = delete;
  ~QueueFile();

  // Returns where the bytes were put, or nullopt if there is no room.
  std::optional<ByteRange> append(const std::string& bytes);
  // Ranges must be taken in the order in which they were appended. Throws SystemError.
  std::string take(ByteRange place);

 private:
  SpillFile file_;
};

template <class T>
class SpillQueue {
 public:
  // Nothing is spilled while the items in memory take no more than `memory_bytes`.
  explicit SpillQueue(size_t memory_bytes = 0) : memory_bytes_max_(memory_bytes) {}

  // `bytes` estimates the memory that the item owns, apart from its own size.
  void push(T item, size_t bytes) {
    if (batches_.empty() || batches_.back().bytes >= kBatchBytes) {
      if (batches_.size() > 1 && memory_bytes_ > memory_bytes_max_) spill(batches_.back());
      batches_.emplace_back();
    }
    batches_.back().items.push_back(std::move(item));
    batches_.back().bytes += sizeof(T) + bytes;
    memory_bytes_ += sizeof(T) + bytes;
  }

  // These two need a queue that is not empty. Throws SystemError if $TMPDIR cannot be read.
  const T& front() const { return batches_.front().items[taken_]; }
  T pop() {
    T item = std::move(batches_.front().items[taken_++]);
    if (taken_ != batches_.front().items.size()) return item;
    memory_bytes_ -= batches_.front().bytes;
    batches_.pop_front();
    taken_ = 0;
    has_failed_to_spill_ &= batches_.size() > 1;
    if (!batches_.empty() && batches_.front().place) read_back(batches_.front());
    return item;
  }

  bool empty() const { return batches_.empty(); }
  bool is_full() const { return has_failed_to_spill_ && memory_bytes_ > memory_bytes_max_; }

 private:
  static constexpr size_t kBatchBytes = 128 * kKiB;

  struct Batch {
    std::vector<T> items;  // Empty while it is in the file.
    size_t bytes = 0;
    std::optional<ByteRange> place;
    SharedObjects shared;
  };

  void spill(Batch& batch) {
    batch.place = file_.append(encode_items(batch.items, batch.shared));
    has_failed_to_spill_ = !batch.place;
    if (!batch.place) return;
    batch.items = std::vector<T>();
    memory_bytes_ -= batch.bytes;
  }

  void read_back(Batch& batch) {
    batch.items = decode_items<T>(file_.take(batch.place.value()), batch.shared);
    memory_bytes_ += batch.bytes;
  }

  size_t memory_bytes_max_;
  size_t memory_bytes_ = 0;
  std::deque<Batch> batches_;  // The first and the last are always in memory.
  size_t taken_ = 0;           // From the first batch.
  QueueFile file_;
  bool has_failed_to_spill_ = false;
};

}  // namespace dragon
