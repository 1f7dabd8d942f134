// The CPUs, memory and descriptors available to this process. Any thread may call these.
#pragma once

#include <optional>
#include <string>

#include "base/units.h"
#include "kernels/lanes/simd_level.h"
#include "kernels/word.h"

namespace dragon {

// The number of CPUs in the affinity mask, capped by the cgroup's CPU quota.
unsigned usable_processors();
// The machine's memory, or less if a control group or `ulimit -v` allows less.
u64 usable_memory_bytes();

// Raises RLIMIT_NOFILE to its hard limit, and returns the limit now in force.
size_t raise_descriptor_limit();

// How often the calling thread has had to wait, and how many blocks it has made the kernel read
// from a disk, readahead included.
struct ThreadUsage {
  static ThreadUsage now();

  i64 waits = 0;
  i64 blocks_read = 0;
};

// The best level, or the one that DRAGON_SIMD names. Throws UsageError if that one cannot run here.
kernels::SimdLevel chosen_simd_level();

// Nothing if the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

// The first line of a small file, such as those in /sys.
std::optional<std::string> first_line_of(const std::string& path);

// Measures the processor time of the thread that owns it.
class ProcessorClock {
 public:
  ProcessorClock() { lap(); }
  // The time used since the last call.
  Seconds lap();

 private:
  Seconds last_{};
};

// The CPU time of all threads so far, and the process's current resident set size.
Seconds process_time();
u64 resident_bytes();

}  // namespace dragon
