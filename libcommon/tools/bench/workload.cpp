#include "tools/bench/workload.h"

#include <sys/resource.h>

#include <cstring>

#include "base/error.h"
#include "base/host.h"
#include "base/random.h"
#include "base/timeouts.h"
#include "engine/sources/file_source.h"
#include "model/work_block.h"

namespace dragon::bench {
namespace {

constexpr size_t kFileBytes = 4 * kMiB;
// Together they are larger than a processor's cache.
constexpr size_t kFileCount = 48;

struct Usage {
  static Usage now() {
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    const auto seconds = [](const timeval& used) {
      return std::chrono::seconds(used.tv_sec) + std::chrono::microseconds(used.tv_usec);
    };
    return {Clock::now(), seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_inblock};
  }

  Clock::time_point time;
  Seconds processor_time;
  long disk_reads;
};

}  // namespace

class Workload::Copies final : public Source {
 public:
  Copies(const Workload& workload, Place place, u64 count)
      : workload_(workload), place_(place), left_(count) {}

  const StreamHeader& header() const override { return header_; }
  void cancel() override {}
  size_t bytes_in_use() const override { return 0; }

  std::optional<WorkBlock> next() override {
    constexpr size_t kFilesInBlock = 16;
    WorkBlock block;
    for (; left_ != 0 && block.entries.size() < kFilesInBlock; --left_) {
      Extent extent{workload_.files_[left_ % kFileCount], 0, kFileBytes, true};
      if (place_ != Place::page_cache)
        extent.inline_data = place_ == Place::memory ? workload_.random_ : workload_.half_zero_;
      block.entries.emplace_back(std::move(extent));
    }
    return block.entries.empty() ? std::nullopt : std::optional(std::move(block));
  }

 private:
  const Workload& workload_;
  Place place_;
  u64 left_;
  StreamHeader header_{host_name(), machine_id(), current_directory(), kBlockBytesDefault};
};

// Checks that each file gives the same digests as it did the first time.
class Workload::Check final : public ResultSink {
 public:
  Check(Place place, Recipe recipe) : place_(place), recipe_(std::move(recipe)) {}

  bool is_for(Place place, const Recipe& recipe) const {
    return place == place_ && recipe.specs == recipe_.specs;
  }

  void chunks(const File& /*file*/, const ChunkRun& run) override {
    found_.insert(found_.end(), run.digests.begin(), run.digests.end());
  }

  void file_done(const File& file, const FileDigests& digests) override {
    for (const Digest& digest : digests.by_spec)
      found_.insert(found_.end(), digest.bytes().begin(), digest.bytes().end());
    const std::string content = place_ == Place::page_cache ? file.path : "";
    if (found_ != expected_.try_emplace(content, found_).first->second)
      throw WorkerError("the benchmark", "a worker returned a wrong digest");
    found_.clear();
  }

  void file_failed(const File& /*file*/, const InputError& error) override {
    throw Error("the benchmark's data", error.text());
  }

 private:
  Place place_;
  Recipe recipe_;
  std::vector<u8> found_;
  std::map<std::string, std::vector<u8>> expected_;
};

Workload::Workload(Log& log) : log_(log), random_(share(random_bytes(kFileBytes))) {
  constexpr size_t kStripeBytes = 2048;
  std::vector<u8> striped(random_.bytes.begin(), random_.bytes.end());
  for (size_t at = 0; at < kFileBytes; at += 2 * kStripeBytes)
    std::memset(&striped[at], 0, kStripeBytes);
  half_zero_ = share(std::move(striped));

  while (files_.size() < kFileCount) {
    contents_.emplace_back().append(random_bytes(kFileBytes));
    const Descriptor& file = contents_.back().descriptor();
    const std::string path = "/proc/self/fd/" + std::to_string(file.get());
    files_.push_back(std::make_shared<const File>(
        File{path, path.size(), FileKind::regular, identity_of(status_of(file))}));
  }
}

Workload::~Workload() = default;

Figure Workload::measure(Place place, const Recipe& recipe, const WorkerSettings& workers,
                         Seconds length) {
  const RecipePtr shared = std::make_shared<const Recipe>(recipe);
  if (!check_ || !check_->is_for(place, recipe)) {
    check_ = std::make_unique<Check>(place, recipe);
    // The right answers come from the portable kernels.
    Copies first(*this, place, place == Place::page_cache ? kFileCount : 1);
    run_job({first, std::ref(*check_), shared},
            {{WorkerKind::cpu}, workers.threads, workers.memory_bytes, 0, workers.descriptors_max},
            log_);
  }

  return Figure::measure(length, [&](u64 bytes) {
    Copies copies(*this, place, divide_up<u64>(std::max<u64>(bytes, 1), kFileBytes));
    const Outcome outcome = run_job({copies, std::ref(*check_), shared}, workers, log_);
    Sample sample{outcome.bytes, outcome.elapsed - outcome.startup};
    for (const WorkerStats& worker : outcome.workers)
      sample.processor_time += worker.processor_time;
    return sample;
  });
}

Figure measure_storage(const std::vector<std::string>& paths, const WorkerSettings& workers,
                       Log& log, std::vector<DeviceStats>& devices) {
  constexpr size_t kSamples = 5;
  const Clock::duration sample_length = 6 * timeouts().benchmark_sample;
  struct Enough {};
  std::vector<Sample> samples;
  const long reads_before = Usage::now().disk_reads;
  while (samples.size() < kSamples) {
    FileSource source({.operands = paths, .skip = [](const File& file, const Root& /*root*/) {
                         return file.kind == FileKind::stream;
                       }});
    Run run{source, [](const FileResult& /*result*/) {}, std::make_shared<const Recipe>()};
    Usage start = Usage::now();
    u64 bytes_before = 0;
    const auto take_sample = [&](u64 bytes) {
      const Usage end = Usage::now();
      samples.push_back(
          {bytes - bytes_before, end.time - start.time, end.processor_time - start.processor_time});
      start = end;
      bytes_before = bytes;
    };
    run.on_tick = [&](const Progress& progress) {
      devices = progress.devices;
      if (Clock::now() - start.time >= sample_length && progress.bytes_done > bytes_before)
        take_sample(progress.bytes_done);
      if (samples.size() == kSamples) throw Enough();
    };
    try {
      const Outcome outcome = run_job(run, workers, log);
      if (outcome.files == 0 && outcome.failures != 0)
        throw Error(paths.front(), "nothing could be read");
      if (bytes_before == 0) take_sample(outcome.bytes);
    } catch (const Enough&) {
      break;
    }
    // A second pass would read from the page cache, so repeat only if this one read no disk either.
    if (Usage::now().disk_reads != reads_before) break;
  }
  return Figure::of(samples);
}

}  // namespace dragon::bench
