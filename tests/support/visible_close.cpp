// Linked into every program under ThreadSanitizer. libuv closes descriptors through syscall(2),
// which the sanitizer does not see. It would then take a file that gets the same number for the old
// socket, and report a race. This passes those calls to close(2), which it does see.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

// On x86-64 and arm64, syscall() can be defined as if it always took seven `long` arguments.
extern "C" long visible_syscall(long number, long a, long b, long c, long d, long e,
                                long f) asm("syscall");

long visible_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_close) return ::close(static_cast<int>(a));
  // Relaxed, so that the sanitizer infers no order between the threads that come through here.
  constexpr auto kOrder = std::memory_order_relaxed;
  static constinit std::atomic<decltype(&visible_syscall)> real = nullptr;
  if (real.load(kOrder) == nullptr)
    real.store(reinterpret_cast<decltype(&visible_syscall)>(::dlsym(RTLD_NEXT, "syscall")), kOrder);
  return real.load(kOrder)(number, a, b, c, d, e, f);
}
