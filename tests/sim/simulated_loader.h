// Does for real DeviceQueues what the Loader does, but on one thread and from bytes in memory.
// Operations end in a seeded random order.
#pragma once

#include <deque>

#include "engine/load/device_queue.h"
#include "engine/messages.h"
#include "support/scratch.h"

namespace dragon::test {

class SimulatedLoader {
 public:
  SimulatedLoader(Random& random, u64 memory_bytes) : random_(random), budget_(memory_bytes) {
    for (const bool has_slow_seeks : {false, true}) {
      const auto depth = static_cast<unsigned>(between(random, 1, 6));
      queues_.emplace_back(
          DeviceQueue::Settings{
              {depth, depth, depth, {}, 1}, has_slow_seeks, kUnlimited, between(random, 1, 4)},
          budget_, events_);
    }
  }

  void add_file(const File& file, const Bytes& bytes) { contents_[file.path] = bytes; }

  void execute(Command& command) {
    if (auto* load = std::get_if<command::Load>(&command)) {
      for (LoadRequest& request : load->requests) {
        DeviceQueue& queue = queues_[request.file->path.back() % queues_.size()];
        queue.add(std::move(request), {});
        queue.stop_gathering(load->job);
      }
    } else if (auto* cancel = std::get_if<command::CancelLoads>(&command)) {
      for (DeviceQueue& queue : queues_) queue.cancel(cancel->first, cancel->last);
    }
  }

  // Finishes one operation. Returns false if none can run.
  bool step() {
    for (const auto& [queue, read] : std::exchange(*freed_, {}))
      queue->free_buffer(*read.load, read.buffer_bytes);
    for (DeviceQueue& queue : queues_) {
      while (std::optional<Operation> next = queue.next({})) running_.emplace_back(&queue, *next);
    }
    if (running_.empty()) return false;
    std::swap(running_[random_() % running_.size()], running_.back());
    const auto [queue, operation] = running_.back();
    running_.pop_back();
    queue->finish(operation, result_of(*queue, operation), {});
    if (random_() % 16 == 0) queue->return_loads();
    return true;
  }

  std::vector<LoaderEvent> take_events() { return std::exchange(events_, {}); }

 private:
  OperationResult result_of(DeviceQueue& queue, const Operation& operation) {
    OperationResult result;
    if (const auto* locate = std::get_if<operation::Locate>(&operation)) {
      for (size_t i = 0; i < locate->loads.size(); ++i) result.disk_positions.push_back(random_());
    }
    const auto* read = std::get_if<operation::Read>(&operation);
    if (read == nullptr || !read->range) return result;
    const u8* const start = contents_.at(read->load->request.file->path).data();
    const std::shared_ptr<const Bytes> copy(
        new Bytes(start + read->range->begin, start + read->range->end),
        [freed = freed_, &queue, read = *read](const Bytes* bytes) {
          freed->emplace_back(&queue, read);
          delete bytes;
        });
    result.bytes = {copy, *copy};
    return result;
  }

  using Freed = std::vector<std::pair<DeviceQueue*, operation::Read>>;

  Random& random_;
  std::map<std::string, Bytes> contents_;
  std::shared_ptr<Freed> freed_ = std::make_shared<Freed>();
  LoadBudget budget_;
  std::vector<LoaderEvent> events_;
  std::deque<DeviceQueue> queues_;
  std::vector<std::pair<DeviceQueue*, Operation>> running_;
};

}  // namespace dragon::test
