#include "base/buffer.h"

#include <sys/mman.h>

#include <bit>
#include <mutex>
#include <new>
#include <vector>

namespace dragon {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kHugePageBytes = size_t{2} << 20;

std::align_val_t alignment_for(size_t bytes) {
  return std::align_val_t{bytes >= kHugePageBytes ? kHugePageBytes : kPageBytes};
}

}  // namespace

Buffer::Buffer(size_t bytes)
    : memory_(static_cast<u8*>(::operator new(bytes, alignment_for(bytes))),
              Release{bytes, false}) {
  if (bytes >= kHugePageBytes) ::madvise(memory_.get(), bytes, MADV_HUGEPAGE);
}

Buffer Buffer::mapped(size_t bytes) {
  void* const memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  Buffer buffer;
  buffer.memory_ = {static_cast<u8*>(memory), Release{bytes, true}};
  return buffer;
}

Buffer Buffer::part_of(const std::shared_ptr<Buffer>& whole, size_t offset, size_t bytes) {
  Buffer buffer;
  buffer.memory_ = {whole->bytes().subspan(offset, bytes).data(), Release{bytes, false, whole}};
  return buffer;
}

void Buffer::Release::operator()(u8* memory) const {
  if (whole) return;
  if (is_mapped) {
    ::munmap(memory, bytes);
  } else {
    ::operator delete(memory, alignment_for(bytes));
  }
}

struct BufferPool::FreeList {
  std::mutex mutex;
  size_t count = 0;
  std::vector<std::unique_ptr<Buffer>> free;
};

BufferPool::BufferPool(size_t buffer_bytes, Pages pages)
    : buffer_bytes_(buffer_bytes), pages_(pages), free_list_(std::make_shared<FreeList>()) {}

void BufferPool::grow() {
  const auto add = [&](Buffer buffer) {
    // With this room, the deleter in take() cannot throw.
    free_list_->free.reserve(std::bit_ceil(free_list_->count + 1));
    free_list_->free.push_back(std::make_unique<Buffer>(std::move(buffer)));
    ++free_list_->count;
  };
  if (pages_ == Pages::own) return add(Buffer(buffer_bytes_));
  const auto page = std::make_shared<Buffer>(std::max(kHugePageBytes, buffer_bytes_));
  for (size_t at = 0; at + buffer_bytes_ <= page->bytes().size(); at += buffer_bytes_)
    add(Buffer::part_of(page, at, buffer_bytes_));
}

std::shared_ptr<Buffer> BufferPool::take() {
  std::unique_lock lock(free_list_->mutex);
  if (free_list_->free.empty()) grow();
  Buffer* const buffer = free_list_->free.back().release();
  free_list_->free.pop_back();
  lock.unlock();
  return {buffer, [free_list = free_list_](Buffer* returned) {
            const std::lock_guard returning(free_list->mutex);
            free_list->free.emplace_back(returned);
          }};
}

size_t BufferPool::bytes_in_use() const {
  const std::lock_guard lock(free_list_->mutex);
  return (free_list_->count - free_list_->free.size()) * buffer_bytes_;
}

void BufferPool::shrink_to(size_t bytes) {
  const std::lock_guard lock(free_list_->mutex);
  for (; !free_list_->free.empty() && free_list_->count * buffer_bytes_ > bytes;
       --free_list_->count)
    free_list_->free.pop_back();
}

}  // namespace dragon
