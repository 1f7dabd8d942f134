#include "base/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <utility>

#include "base/cgroup.h"
#include "base/error.h"

namespace dragon {
namespace {

Seconds time_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

const CgroupLimits& cgroup_limits() {
  static const CgroupLimits limits = CgroupLimits::read();
  return limits;
}

}  // namespace

unsigned usable_processors() {
  // A cpu_set_t holds 1,024 CPUs, and sched_getaffinity() fails if the mask is too small.
  std::array<cpu_set_t, 8> allowed{};
  const u64 count = ::sched_getaffinity(0, sizeof allowed, allowed.data()) == 0
                        ? CPU_COUNT_S(sizeof allowed, allowed.data())
                        : std::thread::hardware_concurrency();
  return static_cast<unsigned>(
      std::max<u64>(1, std::min(count, cgroup_limits().processors.value_or(count))));
}

u64 usable_memory_bytes() {
  const auto physical = static_cast<u64>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_AS, &address_space);
  return std::min<u64>(
      {physical, cgroup_limits().memory_bytes.value_or(physical), address_space.rlim_cur});
}

ThreadUsage ThreadUsage::now() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return {usage.ru_nvcsw, usage.ru_inblock};
}

size_t raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) throw SystemError("the limit on open files", errno);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

kernels::SimdLevel chosen_simd_level() {
  const std::vector<kernels::SimdLevel> supported = kernels::supported_simd_levels();
  const std::optional<std::string> forced = environment_variable("DRAGON_SIMD");
  if (!forced) return supported.back();

  std::string names;
  for (const kernels::SimdLevel level : supported) {
    if (name_of(level) == *forced) return level;
    names += (names.empty() ? "" : ", ") + std::string(name_of(level));
  }
  const bool known = kernels::simd_level_named(*forced).has_value();
  throw UsageError(
      "DRAGON_SIMD=" + *forced,
      (known ? "this processor lacks it; it has " : "no such level; this processor has ") + names);
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets any
  if (value == nullptr || *value == '\0') return {};
  return value;
}

std::optional<std::string> first_line_of(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) return {};
  return line;
}

Seconds ProcessorClock::lap() {
  const Seconds now = time_on(CLOCK_THREAD_CPUTIME_ID);
  return now - std::exchange(last_, now);
}

Seconds process_time() { return time_on(CLOCK_PROCESS_CPUTIME_ID); }

u64 resident_bytes() {
  u64 mapped_pages = 0;
  u64 resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * static_cast<u64>(::sysconf(_SC_PAGESIZE));
}

}  // namespace dragon
