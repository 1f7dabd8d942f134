// For LD_PRELOAD: makes the FAIL_AT-th call of the kind FAIL_KIND fail, and with FAIL_ONWARD all
// later ones too. With FAIL_BY_KILL the process is killed there instead, and with FAIL_BY_STOP it
// is only stopped. It leaves a file named FAIL_MARK once it has.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string_view>

namespace {

const char* setting(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value != nullptr ? value : "";
}

bool is_output(const struct stat& file) {
  struct stat output {};
  return ::fstat(1, &output) == 0 && output.st_dev == file.st_dev && output.st_ino == file.st_ino;
}

// Never fail standard error, which shows the error message, or the pipes and eventfds that threads
// use to wake each other.
bool can_fail(int fd) {
  struct stat status {};
  return fd == 0 || fd == 1 ||
         (fd > 2 && ::fstat(fd, &status) == 0 &&
          (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISSOCK(status.st_mode) ||
           is_output(status)));
}

bool fails(std::string_view kind) {
  static std::atomic<long> calls = 0;
  if (kind != setting("FAIL_KIND")) return false;
  const long since = ++calls - std::strtol(setting("FAIL_AT"), nullptr, 10);
  if (since == 0) ::mknod(setting("FAIL_MARK"), S_IFREG | 0600, 0);
  if (since == 0 && *setting("FAIL_BY_KILL") != '\0') static_cast<void>(std::raise(SIGKILL));
  if (since == 0 && *setting("FAIL_BY_STOP") != '\0') return std::raise(SIGSTOP) != 0;
  return since == 0 || (since > 0 && *setting("FAIL_ONWARD") != '\0');
}

bool is_locking(long argument) {
  const auto command = static_cast<int>(argument);
  return command == F_SETLK || command == F_GETLK || command == F_OFD_SETLK;
}

// FIDEDUPERANGE fails with the errno value FAIL_ERROR. With 0 it succeeds, and does nothing.
long dedupe_failure() {
  const char* const error = setting("FAIL_ERROR");
  errno = *error != '\0' ? static_cast<int>(std::strtol(error, nullptr, 10)) : ENOSPC;
  return errno != 0 ? -1 : 0;
}

// The real usage, with one more disk read each time, as if the program were being paged in.
long usage_while_paging(long who, long address) {
  static std::atomic<long> reads = 0;
  auto* const usage = reinterpret_cast<rusage*>(address);  // NOLINT(performance-no-int-to-ptr)
  const long result = ::syscall(SYS_getrusage, who, usage);
  usage->ru_inblock += ++reads;
  return result;
}

}  // namespace

// On x86-64 and arm64, any of these functions can be called as if it took six `long` arguments.
#define FAILING(name, condition, failure)                                                    \
  extern "C" long failing_##name(long a, long b, long c, long d, long e, long f) asm(#name); \
  long failing_##name(long a, long b, long c, long d, long e, long f) {                      \
    static const auto real =                                                                 \
        reinterpret_cast<decltype(&failing_##name)>(::dlsym(RTLD_NEXT, #name));              \
    return (condition) ? (failure) : real(a, b, c, d, e, f);                                 \
  }
#define ON_DESCRIPTOR(name, kind, error) \
  FAILING(name, can_fail(static_cast<int>(a)) && fails(kind), (errno = (error), -1))

ON_DESCRIPTOR(read, "read", EIO)
ON_DESCRIPTOR(pread, "read", EIO)
ON_DESCRIPTOR(pread64, "read", EIO)
ON_DESCRIPTOR(preadv2, "read", EIO)
ON_DESCRIPTOR(getdents64, "read", EIO)
ON_DESCRIPTOR(write, "write", ENOSPC)
ON_DESCRIPTOR(writev, "write", ENOSPC)
ON_DESCRIPTOR(pwrite, "write", ENOSPC)
ON_DESCRIPTOR(pwrite64, "write", ENOSPC)
ON_DESCRIPTOR(vmsplice, "write", ENOMEM)
ON_DESCRIPTOR(fsync, "sync", EIO)
ON_DESCRIPTOR(fdatasync, "sync", EIO)
ON_DESCRIPTOR(ftruncate, "attribute", ENOSPC)
ON_DESCRIPTOR(futimens, "attribute", EIO)
ON_DESCRIPTOR(fchmod, "attribute", EIO)
ON_DESCRIPTOR(fsetxattr, "attribute", ENOSPC)
FAILING(ioctl, static_cast<unsigned>(b) == FIDEDUPERANGE && fails("dedupe"), dedupe_failure())
// As on a kernel that was started with ipv6.disable=1, and on NFS without its lock manager.
FAILING(socket, static_cast<int>(a) == AF_INET6 && fails("ipv6"), (errno = EAFNOSUPPORT, -1))
FAILING(fcntl, is_locking(b) && fails("lock"), (errno = ENOLCK, -1))
FAILING(fcntl64, is_locking(b) && fails("lock"), (errno = ENOLCK, -1))
FAILING(renameat, fails("rename"), (errno = EIO, -1))
FAILING(linkat, fails("rename"), (errno = EIO, -1))
FAILING(getrusage, fails("paging"), usage_while_paging(a, b))
FAILING(pthread_create, fails("thread"), EAGAIN)
