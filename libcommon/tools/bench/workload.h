// Random data, and timed runs of the real engine over it. Belongs to one thread.
#pragma once

#include "engine/run.h"
#include "io/spill_file.h"
#include "tools/bench/figures.h"

namespace dragon::bench {

// Simulates many 4 MiB files. Those in memory have the same content. Those in the page cache
// differ, so that a worker which hashes a stale buffer is caught.
class Workload {
 public:
  enum class Place {
    memory,            // Nothing has to be read.
    memory_half_zero,  // The same, and LZ4 halves it.
    page_cache,
  };

  // Makes the files in $TMPDIR. Throws SystemError.
  explicit Workload(Log& log);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  ~Workload();

  // A recipe with no digest specs only moves the bytes. Throws WorkerError if a digest is wrong.
  Figure measure(Place place, const Recipe& recipe, const WorkerSettings& workers, Seconds length);

 private:
  class Copies;
  class Check;

  Log& log_;
  SharedBytes random_;
  SharedBytes half_zero_;
  // Unlinked files, so none can be left behind.
  std::vector<SpillFile> contents_;
  std::vector<FilePtr> files_;
  std::unique_ptr<Check> check_;  // Of the last measurement.
};

// Reads the files under `paths` for a few seconds at most, as they are, cached or not.
Figure measure_storage(const std::vector<std::string>& paths, const WorkerSettings& workers,
                       Log& log, std::vector<DeviceStats>& devices);

}  // namespace dragon::bench
