#include "virtual_clock.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <mutex>
#include <thread>

namespace stand_in::virtual_clock {
namespace {

using std::chrono::nanoseconds;

// It starts so far ahead of the real clock that the kernel never reaches a deadline taken from it.
std::atomic<nanoseconds> current{std::chrono::years(100)};

struct Sleepers {
  std::mutex mutex;
  std::multimap<nanoseconds, std::promise<void>> by_time;
};

// Never destroyed, since the clock's thread runs until the process ends.
Sleepers& sleepers() {
  static auto* const all = new Sleepers;
  return *all;
}

long context_switches() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

// The process has one processor. So if this thread kept it while it looked, nothing has changed.
bool are_other_threads_asleep() {
  const long switches = context_switches();
  const std::string self = std::to_string(::gettid());
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == self) continue;
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    if (status.find(") S ") == std::string::npos) return false;
  }
  return context_switches() == switches;
}

[[noreturn]] void run() {
  for (Sleepers& all = sleepers();; std::this_thread::sleep_for(std::chrono::microseconds(20))) {
    if (!are_other_threads_asleep()) continue;
    const std::lock_guard lock(all.mutex);
    if (all.by_time.empty()) continue;
    auto first = all.by_time.extract(all.by_time.begin());
    current = first.key();
    first.mapped().set_value();
  }
}

}  // namespace

void start() {
  cpu_set_t one{};
  CPU_SET(::sched_getcpu(), &one);
  if (::sched_setaffinity(0, sizeof one, &one) != 0) std::abort();
  std::thread(run).detach();
}

void sleep_until(std::chrono::steady_clock::time_point time) {
  if (time.time_since_epoch() <= current.load()) return;
  std::unique_lock lock(sleepers().mutex);
  const std::future<void> woken =
      sleepers()
          .by_time.emplace(time.time_since_epoch(), std::promise<void>())
          ->second.get_future();
  lock.unlock();
  woken.wait();
}

}  // namespace stand_in::virtual_clock

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_MONOTONIC) return static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  const auto count = stand_in::virtual_clock::current.load().count();
  *time = {count / std::nano::den, count % std::nano::den};
  return 0;
}
