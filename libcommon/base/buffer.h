// Memory for bulk data, and shared views of it. Any thread may hold and release them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/word.h"

namespace dragon {

// Page-aligned and uninitialised, and in huge pages if it is large enough.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes);
  // Straight from mmap(), so that the memory goes back to the kernel when it is freed. malloc()
  // would keep it in the arena of the thread that allocated it.
  static Buffer mapped(size_t bytes);
  static Buffer part_of(const std::shared_ptr<Buffer>& whole, size_t offset, size_t bytes);

  std::span<u8> bytes() const { return {memory_.get(), memory_.get_deleter().bytes}; }

 private:
  struct Release {
    void operator()(u8* memory) const;
    size_t bytes;
    bool is_mapped;
    std::shared_ptr<Buffer> whole;
  };

  std::unique_ptr<u8, Release> memory_{nullptr, Release{0, false, nullptr}};
};

// Immutable bytes, and the owner that keeps them alive.
struct SharedBytes {
  SharedBytes part(size_t offset, size_t size) const {
    return {owner, bytes.subspan(offset, size)};
  }

  std::shared_ptr<const void> owner;
  std::span<const u8> bytes;
};

inline SharedBytes share(std::vector<u8> bytes) {
  const auto owner = std::make_shared<const std::vector<u8>>(std::move(bytes));
  return {owner, *owner};
}

// Recycles buffers of one size, since faulting in new pages costs more than hashing them. take()
// never blocks: callers limit themselves with bytes_in_use(). Buffers may outlive the pool.
class BufferPool {
 public:
  // Buffers that share a huge page are much cheaper for the kernel to pin, as it must when another
  // process reads them. But the page is freed only with the last of them.
  enum class Pages { own, shared_huge };

  explicit BufferPool(size_t buffer_bytes, Pages pages = Pages::own);

  std::shared_ptr<Buffer> take();
  size_t bytes_in_use() const;
  // Frees idle buffers until it has no more than `bytes` in all.
  void shrink_to(size_t bytes);

 private:
  struct FreeList;

  void grow();

  size_t buffer_bytes_;
  Pages pages_;
  std::shared_ptr<FreeList> free_list_;
};

}  // namespace dragon
