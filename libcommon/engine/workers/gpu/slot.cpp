#include "engine/workers/gpu/slot.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "kernels/crc/crc.h"

namespace dragon::gpu {
namespace {

namespace blake3 = kernels::blake3;
namespace crc = kernels::crc;
namespace cuda = kernels::cuda;
namespace fastcdc = kernels::fastcdc;
using kernels::Segment;

// Hands a segment to `add` as the messages that the device is to hash, if any.
using AddMessage = std::function<void(std::span<const u8> bytes, u64 offset)>;

struct DeviceAlgorithm {
  Algorithm id;
  void (*launch)(const cuda::Batch& batch, cudaStream_t stream);
  // For a mergeable algorithm: cuts part of a message into what the device hashes, and extends the
  // partial by the outputs, returning how many those were.
  void (*split)(const Segment& segment, const AddMessage& add) = nullptr;
  size_t (*absorb)(const Segment& segment, const cuda::Output* outputs) = nullptr;
};

void split_blake3(const Segment& segment, const AddMessage& add) {
  for (const auto& [offset, bytes] :
       blake3::subtrees_within(segment.offset, segment.bytes.size())) {
    add(segment.bytes.subspan(offset - segment.offset, bytes), offset);
  }
}

size_t absorb_blake3(const Segment& segment, const cuda::Output* outputs) {
  std::vector<blake3::ChainingValue> cvs(
      blake3::subtrees_within(segment.offset, segment.bytes.size()).size());
  for (blake3::ChainingValue& cv : cvs) std::memcpy(cv.data(), outputs++, cv.size());
  std::get<blake3::Fragment>(*segment.partial).append(segment.bytes, cvs.data());
  return cvs.size();
}

template <crc::Variant Variant>
constexpr DeviceAlgorithm crc_row(Algorithm id) {
  return {id,
          [](const cuda::Batch& batch, cudaStream_t stream) { launch_crc(Variant, batch, stream); },
          [](const Segment& segment, const AddMessage& add) { add(segment.bytes, 0); },
          [](const Segment& segment, const cuda::Output* outputs) -> size_t {
            const u64 value = crc::read_digest(Variant, reinterpret_cast<const u8*>(outputs));
            crc::merge(Variant, std::get<crc::Fragment>(*segment.partial),
                       {value, segment.bytes.size()});
            return 1;
          }};
}

constexpr std::array<DeviceAlgorithm, 8> kTable{{
    {Algorithm::blake3, cuda::launch_blake3, split_blake3, absorb_blake3},
    {Algorithm::sha256, cuda::launch_sha256},
    {Algorithm::md5, cuda::launch_md5},
    {Algorithm::xxh128, cuda::launch_xxh3_128},
    {Algorithm::xxh3, cuda::launch_xxh3_64},
    crc_row<crc::Variant::crc32>(Algorithm::crc32),
    crc_row<crc::Variant::crc32c>(Algorithm::crc32c),
    crc_row<crc::Variant::crc64nvme>(Algorithm::crc64nvme),
}};

const DeviceAlgorithm& row_of(Algorithm algorithm) {
  for (const DeviceAlgorithm& row : kTable) {
    if (row.id == algorithm) return row;
  }
  throw std::logic_error("a task asks for an algorithm that no GPU offers");
}

// Room for a slot of small files, so that the usual run never allocates after its start.
constexpr size_t kMessagesAtFirst = 4096;

}  // namespace

AlgorithmSet device_algorithms() {
  AlgorithmSet algorithms;
  for (const DeviceAlgorithm& row : kTable) algorithms.set(static_cast<size_t>(row.id));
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

// The memory must not be freed under a copy or a kernel.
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
  const DeviceAlgorithm& row = row_of(algorithm);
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
    } else if (row.split != nullptr) {
      row.split(segment, add);
    }
  }

  if (specs_.size() <= spec) specs_.resize(spec + 1);
  if (messages_.empty()) return;
  SpecMemory& memory = specs_[spec];
  memory.messages.reserve(std::max(messages_.size(), kMessagesAtFirst));
  memory.outputs.reserve(std::max(messages_.size(), kMessagesAtFirst));
  if (algorithm == Algorithm::blake3) {
    memory.scratch.reserve(
        std::max<size_t>(batch.leaf_count, bytes_ / cuda::kLeafBytes + kMessagesAtFirst));
  }
  std::copy(messages_.begin(), messages_.end(), memory.messages.host.data());
  batch.messages = memory.messages.device.data();
  batch.outputs = memory.outputs.device.data();
  batch.scratch = memory.scratch.data();
  batch.message_count = static_cast<u32>(messages_.size());

  memory.messages.upload(messages_.size(), stream_.get());
  row.launch(batch, stream_.get());
  memory.outputs.download(messages_.size(), stream_.get());
}

void Slot::submit() {
  cuda::check(cudaEventRecord(done_.get(), stream_.get()), "recording an event");
}

void Slot::wait() const { cuda::check(cudaEventSynchronize(done_.get()), "running a batch"); }

void Slot::collect(size_t spec, Algorithm algorithm, std::span<const Segment> segments,
                   Hashers& host) {
  const DeviceAlgorithm& row = row_of(algorithm);
  const size_t digest_bytes = kernels::info(algorithm).digest_bytes;
  const cuda::Output* output = specs_[spec].outputs.host.data();
  std::vector<Segment> left_over;
  for (const Segment& segment : segments) {
    if (segment.digest != nullptr) {
      std::memcpy(segment.digest, output++, digest_bytes);
    } else if (row.absorb != nullptr) {
      output += row.absorb(segment, output);
    } else {
      left_over.push_back(segment);
    }
  }
  host.hash(algorithm, left_over);
}

}  // namespace dragon::gpu
