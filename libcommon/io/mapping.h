// Part of a file, mapped so that cached data can be hashed without a copy. If the file shrinks or a
// page cannot be read, the SIGBUS handler replaces the mapping with zeros and sets had_bus_error().
// Only the thread that made it may touch it.
#pragma once

#include <csignal>
#include <memory>
#include <span>

#include "kernels/word.h"

namespace dragon {

class Mapping {
 public:
  // Null if mmap() fails or SIGBUS cannot be handled.
  static std::unique_ptr<Mapping> make(int fd, u64 offset, u64 end);

  Mapping(u8* memory, u64 offset, u64 end);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  // Offsets must not decrease. Earlier pages are released once they reach `resident_bytes`.
  std::span<const u8> view(u64 offset, size_t size, size_t resident_bytes);
  bool had_bus_error() const { return had_bus_error_ != 0; }

 private:
  static void on_bus_error(int signal, siginfo_t* info, void* context);

  u8* memory_;
  u64 offset_;
  size_t size_;
  size_t released_ = 0;
  volatile std::sig_atomic_t had_bus_error_ = 0;
  Mapping* next_;
};

}  // namespace dragon
