// Computes the results of tasks whose bytes are on a GPU. Each algorithm gets one launch for all
// the tasks, whatever their recipes. Belongs to one thread.
#pragma once

#include <list>

#include "engine/workers/gpu/device_buffer.h"
#include "engine/workers/hashers.h"
#include "engine/workers/segmenter.h"

namespace dragon::gpu {

// A task whose spans lie one after another in a DeviceBuffer, from `offset` on.
struct PlacedTask {
  PlacedTask(TaskPtr placed, size_t start)
      : task(std::move(placed)),
        offset(start),
        result{task->id, std::vector<SpanResult>(task->spans.size())} {}

  TaskPtr task;
  size_t offset;
  TaskResult result;
};

class BatchHasher {
 public:
  BatchHasher(DeviceBuffer& buffer, kernels::SimdLevel level) : buffer_(buffer), host_(level) {}

  // Fills in the results, except for spans that have an input error.
  void hash(std::list<PlacedTask>& tasks);

 private:
  // One span under one digest spec.
  struct Part {
    Segmenter segmenter;
    const DigestSpec& spec;
    const Span& span;
    DeviceBytes bytes;
  };

  SegmentList& list_for(Algorithm algorithm) { return lists_.at(static_cast<size_t>(algorithm)); }
  void list_parts(std::list<PlacedTask>& tasks);
  void cut_into_segments();
  void hash_segments(const kernels::AlgorithmInfo& algorithm);

  DeviceBuffer& buffer_;
  Hashers host_;
  std::vector<Part> parts_;
  std::array<SegmentList, kernels::kAlgorithmCount> lists_;
  std::vector<DeviceBuffer::Message> messages_;
};

}  // namespace dragon::gpu
