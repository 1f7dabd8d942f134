#include "engine/workers/gpu/batch_hasher.h"

#include <cstring>
#include <map>

#include "base/check.h"
#include "engine/workers/gpu/chunk_finder.h"

namespace dragon::gpu {

void BatchHasher::hash(std::list<PlacedTask>& tasks) {
  for (const kernels::AlgorithmInfo& algorithm : kernels::all_algorithms())
    list_for(algorithm.id).reset(algorithm.id);
  list_parts(tasks);
  cut_into_segments();
  for (const kernels::AlgorithmInfo& algorithm : kernels::all_algorithms()) {
    SegmentList& list = list_for(algorithm.id);
    if (list.segments().empty()) continue;
    list.seal();
    hash_segments(algorithm);
    list.finalize();
  }
  for (Part& part : parts_) part.segmenter.finish();
}

void BatchHasher::list_parts(std::list<PlacedTask>& tasks) {
  parts_.clear();
  for (auto& [task, first_offset, result] : tasks) {
    const std::vector<DigestSpec>& specs = task->recipe->specs;
    size_t offset = first_offset;
    for (size_t i = 0; i < task->spans.size(); ++i) {
      const Span& span = task->spans[i];
      const DeviceBytes bytes = buffer_.bytes().subspan(offset, span.readable_end() - span.offset);
      offset += bytes.size();
      if (result.spans[i].input_error) continue;
      std::vector<Pieces>& by_spec = result.spans[i].by_spec;
      by_spec.resize(specs.size());
      for (size_t j = 0; j < specs.size(); ++j)
        parts_.push_back({Segmenter(span, specs[j], j, by_spec[j]), specs[j], span, bytes});
    }
  }
}

void BatchHasher::cut_into_segments() {
  std::map<u64, std::vector<Part*>> by_average;
  for (Part& part : parts_) {
    if (part.segmenter.done()) continue;
    if (part.spec.is_content_defined()) {
      by_average[part.spec.bytes].push_back(&part);
    } else {
      part.segmenter.cut(part.bytes, list_for(part.spec.algorithm));
    }
  }
  for (const auto& entry : by_average) {
    const std::vector<Part*>& parts = entry.second;
    std::vector<DeviceBuffer::Search> searches;
    searches.reserve(parts.size());
    for (const Part* part : parts)
      searches.push_back({part->bytes, part->segmenter.stop() - part->span.offset});
    find_chunks(buffer_, static_cast<u32>(entry.first), searches,
                [&](size_t search, DeviceBytes chunk, bool is_blank) {
                  Part& part = *parts[search];
                  part.segmenter.add_chunk(chunk, is_blank, list_for(part.spec.algorithm));
                });
  }
}

// A whole piece is one message. Part of a piece may be several, and the host hashes what they leave
// at its two ends: for BLAKE3, bytes that do not fill a leaf.
void BatchHasher::hash_segments(const kernels::AlgorithmInfo& algorithm) {
  struct PartialSegment {
    const kernels::Segment& segment;
    size_t first_message;
    size_t message_count;
    size_t bytes_before;
    size_t bytes_after;
  };
  const std::span<const kernels::Segment> segments = list_for(algorithm.id).segments();
  std::vector<PartialSegment> partials;
  std::vector<DeviceBytes> ends;
  messages_.clear();
  for (const kernels::Segment& segment : segments) {
    if (segment.digest != nullptr) messages_.push_back({segment.bytes});
  }
  const size_t whole_count = messages_.size();
  for (const kernels::Segment& segment : segments) {
    if (segment.digest != nullptr) continue;
    // A GPU is given no task that begins or ends within a serial message.
    CHECK(algorithm.device.split != nullptr);
    const std::vector<DeviceBytes> ranges = algorithm.device.split(segment);
    const u8* const start = segment.bytes.data();
    const DeviceBytes before =
        segment.bytes.first(ranges.empty() ? segment.bytes.size() : ranges.front().data() - start);
    const DeviceBytes after =
        segment.bytes.subspan(ranges.empty() ? segment.bytes.size()
                                             : ranges.back().data() + ranges.back().size() - start);
    partials.push_back({segment, messages_.size(), ranges.size(), before.size(), after.size()});
    for (const DeviceBytes range : ranges)
      messages_.push_back({range, segment.offset + (range.data() - start), false});
    for (const DeviceBytes end : {before, after}) {
      if (!end.empty()) ends.push_back(end);
    }
  }

  std::vector<std::array<u8, kernels::DeviceSteps::kOutputBytes>> outputs;
  const kernels::Segment* whole = segments.data();
  buffer_.hash(algorithm.id, messages_, [&](size_t message, const u8* output) {
    if (message >= whole_count) {
      std::memcpy(outputs.emplace_back().data(), output, sizeof outputs.back());
      return;
    }
    while (whole->digest == nullptr) ++whole;
    std::memcpy((whole++)->digest, output, algorithm.digest_bytes);
  });

  const std::vector<u8> end_bytes = buffer_.download(ends);
  std::span<const u8> unused(end_bytes);
  for (const PartialSegment& part : partials) {
    const auto hash_on_host = [&](size_t from, size_t count) {
      const kernels::Segment end{unused.first(count), nullptr, part.segment.partial,
                                 part.segment.offset + from};
      if (count != 0) host_.hash(algorithm.id, {&end, 1});
      unused = unused.subspan(count);
    };
    hash_on_host(0, part.bytes_before);
    for (size_t i = part.first_message; i < part.first_message + part.message_count; ++i) {
      algorithm.device.absorb(*part.segment.partial, messages_[i].bytes.size(),
                              outputs[i - whole_count].data());
    }
    hash_on_host(part.segment.bytes.size() - part.bytes_after, part.bytes_after);
  }
}

}  // namespace dragon::gpu
