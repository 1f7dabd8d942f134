#include "engine/workers/gpu/uploader.h"

#include <algorithm>

namespace dragon::gpu {
namespace {

namespace cuda = kernels::cuda;

// One copy in this many is timed, since timing leaves the bus idle for a few microseconds.
constexpr u64 kTimingInterval = 16;

}  // namespace

Uploader::Uploader(size_t staging_bytes)
    : staging_{Staging{cuda::PinnedArray<u8>(staging_bytes)},
               Staging{cuda::PinnedArray<u8>(staging_bytes)}} {}

Uploader::Times Uploader::upload(PlacedTask& placed, DeviceBuffer& to, Reader& reader) {
  const Clock::time_point start = Clock::now();
  const Task& task = *placed.task;
  to_ = &to;
  offset_ = placed.offset;
  waiting_ = {};
  for (size_t i = 0; i < task.spans.size(); ++i) {
    const Span& span = task.spans[i];
    const size_t end = offset_ + staged_ + (span.readable_end() - span.offset);
    try {
      read_span(span, task.is_recheck, reader);
    } catch (InputError& error) {
      placed.result.spans[i].input_error = std::move(error);
      flush();
      offset_ = end;
    }
  }
  flush();
  return {Clock::now() - start - waiting_, waiting_, time_per_byte_};
}

void Uploader::read_span(const Span& span, bool is_recheck, Reader& reader) {
  if (span.inline_data) {
    for (const SharedBytes& piece : *span.inline_data) {
      append(piece.bytes.size(), [&](u64 done, std::span<u8> room) {
        std::ranges::copy(piece.bytes.subspan(done, room.size()), room.begin());
      });
    }
    return;
  }
  Reader::Handle file = reader.open(*span.file, span.mode, is_recheck);
  append(span.readable_end() - span.offset,
         [&](u64 done, std::span<u8> room) { reader.read(file, span.offset + done, room); });
  Reader::close(std::move(file));
}

// `read` is given the number of bytes that it has supplied so far, and room for the next.
template <class Read>
void Uploader::append(u64 bytes, Read read) {
  for (u64 done = 0; done < bytes;) {
    const cuda::PinnedArray<u8>& buffer = staging_[copies_ % 2].bytes;
    const size_t count = std::min<u64>(bytes - done, buffer.size() - staged_);
    read(done, {buffer.data() + staged_, count});
    done += count;
    staged_ += count;
    if (staged_ == buffer.size()) flush();
  }
}

// Queues the upload of the staged bytes, and waits until the other buffer is free.
void Uploader::flush() {
  if (staged_ == 0) return;
  const Clock::time_point start = Clock::now();
  const auto is_timed = [](u64 copy) { return copy % kTimingInterval == 0; };
  const auto end_of = [&](u64 copy) -> const cuda::Event& {
    return is_timed(copy) ? timed_end_ : staging_[copy % 2].uploaded;
  };
  const u64 copy = copies_++;
  wait_.during([&] {
    to_->upload({staging_[copy % 2].bytes.data(), staged_}, offset_, end_of(copy),
                is_timed(copy) ? &timed_start_ : nullptr);
    if (copy == 0) return;
    cuda::check(cudaEventSynchronize(end_of(copy - 1).get()), "copying to the device");
    if (!is_timed(copy - 1)) return;
    const Seconds time = Seconds(cuda::seconds_between(timed_start_, timed_end_)) / timed_bytes_;
    time_per_byte_ = std::min(time, time_per_byte_);
  });
  if (is_timed(copy)) timed_bytes_ = staged_;
  offset_ += std::exchange(staged_, 0);
  waiting_ += Clock::now() - start;
}

}  // namespace dragon::gpu
