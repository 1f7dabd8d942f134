// What this process may use of the machine it runs on.
#pragma once

#include <optional>
#include <string>

#include "base/units.h"
#include "kernels/lanes/simd_level.h"
#include "kernels/word.h"

namespace dragon {

// The processors in the affinity mask, or fewer if a control group's quota is for fewer.
unsigned usable_processors();
// The machine's memory, or less if a control group or `ulimit -v` allows less.
u64 usable_memory_bytes();

// Raises the limit on open files as far as it goes, and returns it.
size_t raise_descriptor_limit();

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

// Of the whole process: the time of all its threads so far, and its memory now.
Seconds process_time();
u64 resident_bytes();

}  // namespace dragon
