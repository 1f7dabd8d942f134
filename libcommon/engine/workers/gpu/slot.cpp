#include "engine/workers/gpu/slot.h"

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
using kernels::Segment;

static_assert(sizeof(cuda::Output) == kernels::DeviceSteps::kOutputBytes);

// By algorithm. Null for those that have no device kernel.
#define DRAGON_ROW(name) cuda::launch_##name,
#define DRAGON_NO_ROW(name) nullptr,
constexpr std::array<void (*)(const cuda::Batch&, cudaStream_t), kernels::kAlgorithmCount>
    kLaunchers{DRAGON_ALGORITHMS(DRAGON_ROW, DRAGON_NO_ROW)};
#undef DRAGON_NO_ROW
#undef DRAGON_ROW

// Room for a slot of small files, so that the usual run never allocates after its start.
constexpr size_t kMessagesAtFirst = 4096;

}  // namespace

AlgorithmSet device_algorithms() {
  AlgorithmSet algorithms;
  for (size_t i = 0; i < kLaunchers.size(); ++i) algorithms[i] = kLaunchers[i] != nullptr;
  return algorithms;
}

DeviceConstants::DeviceConstants() {
  memory_.reserve(1);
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

Slot::Slot(size_t bytes, const DeviceConstants& constants)
    : bytes_(bytes),
      constants_(constants),
      stream_(cuda::make_stream()),
      done_(cuda::make_event()) {
  data_.reserve(bytes + cuda::kOverreadBytes);
}

// Waits, so that the memory is not freed while a copy or a kernel is using it.
Slot::~Slot() { static_cast<void>(cudaStreamSynchronize(stream_.get())); }

void Slot::upload(size_t bytes) {
  uploaded_ = bytes;
  std::fill_n(data_.host.data() + bytes, cuda::kOverreadBytes, 0);
  data_.upload(bytes + cuda::kOverreadBytes, stream_.get());
}

fastcdc::Hints Slot::scan(u32 average) {
  const auto cell_count = static_cast<u32>(divide_up<size_t>(uploaded_, fastcdc::kCellBytes));
  if (cell_count == 0) return {};
  cells_.reserve(divide_up<size_t>(bytes_, fastcdc::kCellBytes));
  cuda::launch_fastcdc_scan(data_.device.data(), cell_count, fastcdc::parameters_for(average),
                            constants_.get(), cells_.device.data(), stream_.get());
  cells_.download(cell_count, stream_.get());
  submit();
  wait();
  return {data_.host.data(), cells_.host.data()};
}

void Slot::launch(size_t spec, Algorithm algorithm, std::span<const Segment> segments) {
  const kernels::DeviceSteps& steps = kernels::info(algorithm).device;
  cuda::Batch batch{.data = data_.device.data(), .constants = constants_.get()};
  messages_.clear();
  const auto add = [&](std::span<const u8> bytes, u64 offset, bool whole = false) {
    const auto size = static_cast<u32>(bytes.size());
    const auto start = static_cast<u32>(size == 0 ? 0 : bytes.data() - data_.host.data());
    messages_.push_back(
        {offset / cuda::kLeafBytes, start, size, batch.leaf_count, whole ? 1U : 0U});
    batch.leaf_count += cuda::leaves_in(size);
    batch.leaves_max = std::max(batch.leaves_max, cuda::leaves_in(size));
  };
  for (const Segment& segment : segments) {
    if (segment.digest != nullptr) {
      add(segment.bytes, 0, true);
    } else if (steps.split != nullptr) {
      steps.split(segment, add);
    }
  }

  if (specs_.size() <= spec) specs_.resize(spec + 1);
  if (messages_.empty()) return;
  SpecMemory& memory = specs_[spec];
  memory.messages.reserve(std::max(messages_.size(), kMessagesAtFirst));
  memory.outputs.reserve(std::max(messages_.size(), kMessagesAtFirst));
  if (steps.needs_scratch) {
    memory.scratch.reserve(
        std::max<size_t>(batch.leaf_count, bytes_ / cuda::kLeafBytes + kMessagesAtFirst));
  }
  std::copy(messages_.begin(), messages_.end(), memory.messages.host.data());
  batch.messages = memory.messages.device.data();
  batch.outputs = memory.outputs.device.data();
  batch.scratch = memory.scratch.data();
  batch.message_count = static_cast<u32>(messages_.size());

  memory.messages.upload(messages_.size(), stream_.get());
  CHECK(kLaunchers.at(static_cast<size_t>(algorithm)) != nullptr);
  kLaunchers[static_cast<size_t>(algorithm)](batch, stream_.get());
  memory.outputs.download(messages_.size(), stream_.get());
}

void Slot::submit() {
  cuda::check(cudaEventRecord(done_.get(), stream_.get()), "recording an event");
}

void Slot::wait() const { cuda::check(cudaEventSynchronize(done_.get()), "running a batch"); }

void Slot::collect(size_t spec, Algorithm algorithm, std::span<const Segment> segments,
                   Hashers& host) {
  const kernels::DeviceSteps& steps = kernels::info(algorithm).device;
  const size_t digest_bytes = kernels::info(algorithm).digest_bytes;
  const cuda::Output* output = specs_[spec].outputs.host.data();
  std::vector<Segment> left_over;
  for (const Segment& segment : segments) {
    if (segment.digest != nullptr) {
      std::memcpy(segment.digest, output++, digest_bytes);
    } else if (steps.absorb != nullptr) {
      output += steps.absorb(segment, reinterpret_cast<const u8*>(output));
    } else {
      left_over.push_back(segment);
    }
  }
  host.hash(algorithm, left_over);
}

}  // namespace dragon::gpu
