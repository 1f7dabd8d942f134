// benchmark_gpus() for a build with CUDA.
#include <fmt/core.h>

#include <deque>

#include "base/error.h"
#include "base/random.h"
#include "engine/workers/gpu/devices.h"
#include "engine/workers/gpu/gpu.h"
#include "engine/workers/gpu/slot.h"
#include "model/task.h"

namespace dragon {
namespace {

using Stage = GpuBenchmark::Stage;

// A ring of slots used in rotation, as a DeviceWorker uses them.
class BenchmarkRing {
 public:
  explicit BenchmarkRing(const Recipe& recipe) : recipe_(recipe) {
    while (lanes_.size() < kSlots) {
      Lane& lane = lanes_.emplace_back(constants_);
      const std::span<u8> bytes = lane.slot.buffer();
      std::ranges::copy(random_bytes(bytes.size()), bytes.begin());
      lane.slot.upload(bytes.size());
      for (const DigestSpec& spec : recipe.specs) cut(spec, bytes, lane.batches.emplace_back());
    }
  }

  u64 run(Stage stage, u64 bytes) {
    const u64 rounds = std::max<u64>(bytes / kSlotBytes, 1);
    for (u64 round = 0; round < rounds + kSlots; ++round) {
      Lane& lane = lanes_[round % kSlots];
      if (round >= kSlots) finish(stage, lane);
      if (round < rounds) start(stage, lane);
    }
    return rounds * kSlotBytes;
  }

 private:
  static constexpr size_t kSlots = 4;
  static constexpr size_t kSlotBytes = gpu::kGpuSlotBytesMax;

  struct Batch {
    std::vector<kernels::Segment> segments;
    std::vector<u8> digests;
    std::vector<u8> expected;
  };

  struct Lane {
    explicit Lane(const gpu::DeviceConstants& constants) : slot(kSlotBytes, constants) {}

    gpu::Slot slot;
    std::deque<Batch> batches;
  };

  // A serial digest is given small files, the only ones that a GPU takes, and content-defined
  // chunks are taken to be of their average size.
  void cut(const DigestSpec& spec, std::span<const u8> bytes, Batch& batch) {
    const size_t piece = std::min<u64>(spec.lists_chunks() ? spec.bytes
                                       : spec.is_serial()  ? 16 * kKiB
                                                           : kSlotBytes,
                                       kSlotBytes);
    const size_t digest_bytes = spec.info().digest_bytes;
    batch.digests.resize(divide_up(bytes.size(), piece) * digest_bytes);
    for (size_t at = 0; at < bytes.size(); at += piece)
      batch.segments.push_back({bytes.subspan(at, std::min(piece, bytes.size() - at)),
                                &batch.digests[at / piece * digest_bytes]});
    host_.hash(spec.algorithm, batch.segments);
    batch.expected = batch.digests;
  }

  void start(Stage stage, Lane& lane) {
    if (stage != Stage::kernel) lane.slot.upload(kSlotBytes);
    for (size_t i = 0; stage != Stage::copy && i < lane.batches.size(); ++i) {
      const DigestSpec& spec = recipe_.specs[i];
      if (spec.is_content_defined()) lane.slot.scan(static_cast<u32>(spec.bytes));
      lane.slot.launch(i, spec.algorithm, lane.batches[i].segments);
    }
    lane.slot.submit();
  }

  void finish(Stage stage, Lane& lane) {
    lane.slot.wait();
    for (size_t i = 0; stage != Stage::copy && i < lane.batches.size(); ++i) {
      Batch& batch = lane.batches[i];
      lane.slot.collect(i, recipe_.specs[i].algorithm, batch.segments, host_);
      if (batch.digests != batch.expected) throw std::runtime_error("it returned a wrong digest");
    }
  }

  const Recipe& recipe_;
  Hashers host_{kernels::supported_simd_levels().back()};
  gpu::DeviceConstants constants_;
  std::deque<Lane> lanes_;
};

bool suits_a_gpu(const DigestSpec& spec) {
  const bool is_long = spec.is_serial() && spec.cut_mode != CutMode::whole &&
                       (spec.has_parts() || spec.piece_bytes(0) > kShortMessageBytesMax);
  return gpu::device_algorithms().test(static_cast<size_t>(spec.algorithm)) && !is_long;
}

}  // namespace

std::string benchmark_gpus(const std::vector<int>& device_ids, const Recipe& recipe, Log& log,
                           const std::function<void(const GpuBenchmark&)>& use) {
  const auto counted = gpu::count_devices();
  if (const auto* absence = std::get_if<std::string>(&counted)) return *absence;
  const bool takes_recipe = std::ranges::all_of(recipe.specs, suits_a_gpu);
  const Recipe tried = takes_recipe ? recipe : Recipe();
  for (int device = 0; device < std::get<int>(counted); ++device) {
    if (!device_ids.empty() && std::ranges::count(device_ids, device) == 0) continue;
    std::optional<BenchmarkRing> ring;
    try {
      const std::string name = gpu::name_of(device, gpu::properties_of(gpu::make_current(device)));
      ring.emplace(tried);
      use({device, name, takes_recipe,
           [&](Stage stage, u64 bytes) { return ring->run(stage, bytes); }});
    } catch (const std::runtime_error& error) {
      if (ring) throw WorkerError(fmt::format("gpu{}", device), error.what());
      log.message(fmt::format("gpu{}", device), error.what() + std::string("; it is not used"));
    }
  }
  return "none of the configured devices can be used";
}

}  // namespace dragon
