#include "engine/workers/gpu/self_test.h"

#include <algorithm>
#include <array>
#include <random>

namespace dragon::gpu {
namespace {

// These lengths cover each XXH3 code path, the block, padding and BLAKE3 leaf boundaries, and a
// tree that takes several launches. Laid end to end, the messages also start at many alignments.
constexpr std::array<size_t, 17> kLengths{0,   3,   8,    16,   55,   56,   64,    65,   128,
                                          240, 241, 1023, 1024, 1025, 3072, 16384, 70001};

}  // namespace

TaskPtr task_for(const std::vector<SharedBytes>& files, Recipe recipe) {
  Task task{.recipe = std::make_shared<const Recipe>(std::move(recipe))};
  for (const SharedBytes& file : files) {
    const u64 size = file.bytes.size();
    task.spans.push_back({.file = std::make_shared<const File>(File{.identity = {.size = size}}),
                          .length = size,
                          .reaches_file_end = true,
                          .inline_data = std::vector{file}});
    task.bytes += size;
  }
  return std::make_shared<const Task>(std::move(task));
}

bool is_right(const PlacedTask& placed, kernels::SimdLevel level) {
  Hashers hashers(level);
  SegmentList list;
  const std::vector<DigestSpec>& specs = placed.task->recipe->specs;
  for (size_t i = 0; i < placed.task->spans.size(); ++i) {
    const Span& span = placed.task->spans[i];
    for (size_t j = 0; j < specs.size(); ++j) {
      Pieces expected;
      list.reset(specs[j].algorithm);
      Segmenter(span, specs[j], j, expected).cut(span.inline_data.value().front().bytes, list);
      list.seal();
      hashers.hash(specs[j].algorithm, list.segments());
      list.finalize();
      if (placed.result.spans[i].by_spec[j] != expected) return false;
    }
  }
  return true;
}

std::optional<std::string> find_wrong_answer(Uploader& uploader, DeviceBuffer& buffer,
                                             Reader& reader, const AlgorithmSet& algorithms,
                                             kernels::SimdLevel level) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same test every time
  std::vector<SharedBytes> files;
  for (const size_t length : kLengths) {
    std::vector<u8> bytes(length);
    std::ranges::generate(bytes, [&] { return static_cast<u8>(random()); });
    files.push_back(share(std::move(bytes)));
  }
  BatchHasher hasher(buffer, level);
  const auto passes = [&](const DigestSpec& spec) {
    std::list<PlacedTask> tasks{{task_for(files, {{spec}}), 0}};
    uploader.upload(tasks.front(), buffer, reader);
    hasher.hash(tasks);
    return is_right(tasks.front(), level);
  };

  std::optional<Algorithm> tested;
  for (const kernels::AlgorithmInfo& algorithm : kernels::all_algorithms()) {
    if (!algorithms.test(static_cast<size_t>(algorithm.id))) continue;
    if (!passes({algorithm.id})) return std::string(algorithm.name);
    tested = algorithm.id;
  }
  if (tested && !passes({*tested, CutMode::content_defined_chunks, kernels::fastcdc::kAverageMin}))
    return "FastCDC";
  buffer.take_times();
  return {};
}

}  // namespace dragon::gpu
