#include "io/mapping.h"

#include <sys/mman.h>

#include <utility>

namespace dragon {
namespace {

// Mappings start at a multiple of this, so that a huge page in the cache takes one page fault.
constexpr size_t kLargePageBytes = size_t{2} << 20;

// The head of this thread's list of mappings. It needs no lock: SIGBUS is delivered to the thread
// that touched the page, which cannot be changing the list at that moment.
thread_local Mapping* newest_mapping = nullptr;

}  // namespace

std::unique_ptr<Mapping> Mapping::make(int fd, u64 offset, u64 end) {
  static const bool is_guarded = [] {
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO;
    return ::sigaction(SIGBUS, &action, nullptr) == 0;
  }();
  sigset_t blocked;
  if (!is_guarded || ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked) != 0 ||
      ::sigismember(&blocked, SIGBUS) != 0)
    return nullptr;
  offset -= offset % kLargePageBytes;
  void* const memory =
      ::mmap(nullptr, end - offset, PROT_READ, MAP_SHARED, fd, static_cast<off_t>(offset));
  return memory == MAP_FAILED ? nullptr
                              : std::make_unique<Mapping>(static_cast<u8*>(memory), offset, end);
}

Mapping::Mapping(u8* memory, u64 offset, u64 end)
    : memory_(memory),
      offset_(offset),
      size_(end - offset),
      next_(std::exchange(newest_mapping, this)) {}

Mapping::~Mapping() {
  Mapping** link = &newest_mapping;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  ::munmap(memory_, size_);
}

std::span<const u8> Mapping::view(u64 offset, size_t size, size_t resident_bytes) {
  const size_t start = offset - offset_;
  if (const size_t behind = start - start % kLargePageBytes; behind - released_ >= resident_bytes) {
    ::madvise(memory_ + released_, behind - released_, MADV_DONTNEED);
    released_ = behind;
  }
  return {memory_ + start, size};
}

void Mapping::on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const auto* const address = static_cast<const u8*>(info->si_addr);
  for (Mapping* mapping = newest_mapping; mapping != nullptr && info->si_code > 0;
       mapping = mapping->next_) {
    if (address < mapping->memory_ || address >= mapping->memory_ + mapping->size_) continue;
    mapping->had_bus_error_ = 1;
    if (::mmap(mapping->memory_, mapping->size_, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
               -1, 0) != MAP_FAILED)
      return;
  }
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

}  // namespace dragon
