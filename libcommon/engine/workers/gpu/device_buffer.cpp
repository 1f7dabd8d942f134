#include "engine/workers/gpu/device_buffer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/check.h"
#include "kernels/crc/crc.h"

namespace dragon::gpu {
namespace {

namespace crc = kernels::crc;
namespace cuda = kernels::cuda;
namespace fastcdc = kernels::fastcdc;

static_assert(sizeof(cuda::Output) == kernels::DeviceSteps::kOutputBytes);
static_assert(sizeof(cuda::Message) + sizeof(cuda::Output) + sizeof(cuda::ChunkSearch) ==
              BufferPlan::kPinnedBytesPerMessage);
static_assert(limits::kGpuBatchBytesMax < cuda::kChunkIsBlank);

// By algorithm. Null for those that have no device kernel.
#define DRAGON_ROW(name) cuda::launch_##name,
#define DRAGON_NO_ROW(name) nullptr,
constexpr std::array<void (*)(const cuda::Batch&, cudaStream_t), kernels::kAlgorithmCount>
    kLaunchers{DRAGON_ALGORITHMS(DRAGON_ROW, DRAGON_NO_ROW)};
#undef DRAGON_NO_ROW
#undef DRAGON_ROW

// The most chunks that can begin within `bytes`, and the zero that follows them.
size_t chunk_entries_for(u64 bytes, u32 average) {
  return bytes / fastcdc::parameters_for(average).minimum + 2;
}

}  // namespace

AlgorithmSet device_algorithms() {
  AlgorithmSet algorithms;
  for (size_t i = 0; i < kLaunchers.size(); ++i) algorithms[i] = kLaunchers[i] != nullptr;
  return algorithms;
}

DeviceConstants::DeviceConstants() {
  cuda::Constants& constants = *memory_.host.data();
  constants = {};
  kernels::xxh3::library<kernels::SimdLevel::portable>().copy_default_secret(
      reinterpret_cast<u8*>(constants.xxh3_secret));
  std::copy_n(fastcdc::gear_table(), std::size(constants.gear), constants.gear);
  for (u32 i = 0; i < crc::kVariantCount; ++i)
    constants.crc[i] = crc::tables_of(static_cast<crc::Variant>(i));
  const cuda::Stream stream = cuda::make_stream();
  memory_.upload(1, stream.get());
  cuda::check(cudaStreamSynchronize(stream.get()), "copying to the device");
}

DeviceBuffer::DeviceBuffer(const BufferPlan& plan, const DeviceConstants& constants)
    : constants_(constants),
      data_(plan.batch_bytes + cuda::kOverreadBytes),
      messages_(plan.messages),
      outputs_(plan.messages),
      scratch_(plan.batch_bytes / cuda::kLeafBytes + plan.messages),
      searches_(plan.messages),
      cells_(plan.batch_bytes / cuda::kCellBytes + 2 * sizeof(u64)),
      chunks_(chunk_entries_for(plan.batch_bytes, fastcdc::kAverageMin) + 2 * plan.messages) {}

// Waits, so that the memory is not freed while a copy or a kernel is using it.
DeviceBuffer::~DeviceBuffer() { static_cast<void>(cudaStreamSynchronize(stream_.get())); }

void DeviceBuffer::upload(std::span<const u8> from, size_t offset, const cuda::Event& done,
                          const cuda::Event* started) {
  CHECK(offset + from.size() <= bytes().size());
  // No other thread's copy may come between the two events.
  const std::lock_guard lock(upload_mutex_);
  if (started != nullptr) cuda::record(*started, stream_.get());
  cuda::copy_to_device(data_.data() + offset, from.data(), from.size(), stream_.get());
  cuda::record(done, stream_.get());
}

// Usually there is one launch. If the arrays are too short for that, each launch fills them.
void DeviceBuffer::hash(Algorithm algorithm, std::span<const Message> messages,
                        const OnOutput& on_output) {
  const auto launch = kLaunchers.at(static_cast<size_t>(algorithm));
  CHECK(launch != nullptr);
  for (size_t first = 0; first < messages.size();) {
    cuda::Batch batch{data_.data(), messages_.device.data(), outputs_.device.data(),
                      scratch_.data(), constants_.get()};
    for (const auto& [bytes, offset, is_whole] : messages.subspan(first)) {
      const auto size = static_cast<u32>(bytes.size());
      const u32 leaves = cuda::leaves_in(size);
      if (batch.message_count == messages_.host.size() ||
          batch.leaf_count + leaves > scratch_.size())
        break;
      messages_.host.data()[batch.message_count++] = {offset / cuda::kLeafBytes, offset_of(bytes),
                                                      size, batch.leaf_count, is_whole ? 1U : 0U};
      batch.leaf_count += leaves;
      batch.leaves_max = std::max(batch.leaves_max, leaves);
    }
    const auto upload_and_launch = [&] {
      messages_.upload(batch.message_count, stream_.get());
      launch(batch, stream_.get());
    };
    run(upload_and_launch, [&] { outputs_.download(batch.message_count, stream_.get()); });
    for (const cuda::Output& output : std::span(outputs_.host.data(), batch.message_count))
      on_output(first++, reinterpret_cast<const u8*>(output.words));
  }
}

void DeviceBuffer::scan(u32 average, const u8* end) {
  scanned_ = {data_.data(),
              cells_.data(),
              searches_.device.data(),
              chunks_.data(),
              constants_.get(),
              fastcdc::parameters_for(average),
              divide_up(static_cast<u32>(end - data_.data()), cuda::kCellBytes)};
  run([&] { cuda::launch_fastcdc_cells(scanned_, stream_.get()); }, [] {});
}

void DeviceBuffer::search(std::span<const Search> searches, const OnChunk& on_chunk) {
  const fastcdc::Parameters& parameters = scanned_.parameters;
  for (size_t first = 0; first < searches.size();) {
    cuda::ChunkBatch batch = scanned_;
    size_t entries = 0;
    for (const auto& [bytes, stop] : searches.subspan(first)) {
      const size_t needed = chunk_entries_for(stop, parameters.average);
      if (batch.search_count == searches_.host.size() || entries + needed > chunks_.size()) break;
      const u32 start = offset_of(bytes);
      const auto end = static_cast<u32>(start + bytes.size());
      searches_.host.data()[batch.search_count++] = {start, static_cast<u32>(start + stop), end,
                                                     static_cast<u32>(entries)};
      entries += needed;
    }
    const auto upload_and_launch = [&] {
      searches_.upload(batch.search_count, stream_.get());
      cuda::launch_fastcdc_chunks(batch, stream_.get());
    };
    run(upload_and_launch, [] {});
    const DeviceBytes table(reinterpret_cast<const u8*>(chunks_.data()), entries * sizeof(u32));
    std::vector<u32> chunks(entries);
    std::memcpy(chunks.data(), download({&table, 1}).data(), table.size());

    for (const cuda::ChunkSearch& done : std::span(searches_.host.data(), batch.search_count)) {
      const u32* chunk = &chunks[done.first_chunk];
      for (u32 at = done.start; at < done.stop; ++chunk) {
        // A faulty device must not lead the host outside its arrays.
        const u32 length = *chunk & ~cuda::kChunkIsBlank;
        if (length > std::min(done.end - at, parameters.maximum) ||
            length < std::min(done.end - at, parameters.minimum))
          throw std::runtime_error("it returned an impossible chunk length");
        on_chunk(first, bytes().subspan(at, length), length != *chunk);
        at += length;
      }
      ++first;
    }
  }
}

// The copies pass through the pinned array of outputs, which is free between launches.
std::vector<u8> DeviceBuffer::download(std::span<const DeviceBytes> ranges) {
  const std::span<u8> pinned(reinterpret_cast<u8*>(outputs_.host.data()),
                             outputs_.host.size() * sizeof(cuda::Output));
  std::vector<u8> joined;
  for (DeviceBytes left; !left.empty() || !ranges.empty();) {
    size_t used = 0;
    const auto fill_pinned = [&] {
      while (used < pinned.size() && (!left.empty() || !ranges.empty())) {
        if (left.empty()) left = std::exchange(ranges, ranges.subspan(1)).front();
        const size_t count = std::min(left.size(), pinned.size() - used);
        cuda::copy_from_device(pinned.data() + used, left.data(), count, stream_.get());
        left = left.subspan(count);
        used += count;
      }
    };
    run([] {}, fill_pinned);
    joined.insert(joined.end(), pinned.data(), pinned.data() + used);
  }
  return joined;
}

// Queues kernels and then downloads, waits for them, and notes how long each took.
void DeviceBuffer::run(const std::function<void()>& launch, const std::function<void()>& download) {
  wait_.during([&] {
    cuda::record(started_, stream_.get());
    launch();
    cuda::record(launched_, stream_.get());
    download();
    cuda::record(done_, stream_.get());
    cuda::check(cudaEventSynchronize(done_.get()), "running a batch");
    times_.kernels += Seconds(cuda::seconds_between(started_, launched_));
    times_.download += Seconds(cuda::seconds_between(launched_, done_));
  });
}

}  // namespace dragon::gpu
