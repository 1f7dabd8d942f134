#include "engine/split/splitter.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"

namespace dragon {
namespace {

// A block is closed once its paths and messages pass this, well below limits::kDescriptorBytesMax.
constexpr size_t kBlockTextBytes = 512 * kKiB;

}  // namespace

void Splitter::add_reference(FilePtr file) {
  const u64 size = file->identity.size;
  if (bytes_ + size > block_bytes_) flush();
  if (size > block_bytes_) {
    large_file_ = std::move(file);
    cut_offset_ = 0;
    return;
  }
  const size_t text_bytes = file->path.size() + file->handle.size();
  add(Extent{.file = std::move(file), .length = size, .last = true}, text_bytes, size);
}

void Splitter::add_failure(Failure failure) {
  const size_t text_bytes = failure.path.size() + failure.error.text().size();
  add(std::move(failure), text_bytes, 0);
}

std::span<u8> Splitter::room(u64 bytes_expected) {
  const size_t left =
      std::min<u64>(inline_bytes_max(block_bytes_) - inline_bytes_, block_bytes_ - bytes_);
  if (bytes_expected >= left) flush();
  if (!buffer_) buffer_ = pool_.take();
  return buffer_->bytes().subspan(inline_bytes_,
                                  filling_.entries.empty() ? inline_bytes_max(block_bytes_) : left);
}

void Splitter::add_inline(FilePtr file, u64 offset, size_t length, bool last) {
  const SharedBytes bytes{buffer_, buffer_->bytes().subspan(inline_bytes_, length)};
  inline_bytes_ += length;
  const size_t text_bytes = file->path.size() + file->handle.size();
  add(Extent{std::move(file), offset, length, last, bytes}, text_bytes, length);
}

void Splitter::flush() {
  if (filling_.entries.empty()) return;
  if (buffer_) filling_.inline_data = {buffer_, buffer_->bytes().first(inline_bytes_)};
  ready_.push_back(std::exchange(filling_, {}));
  buffer_.reset();
  inline_bytes_ = 0;
  text_bytes_ = 0;
  bytes_ = 0;
}

std::optional<WorkBlock> Splitter::take() {
  if (!ready_.empty()) {
    WorkBlock block = std::move(ready_.front());
    ready_.pop_front();
    return block;
  }
  if (!large_file_) return {};

  const u64 left = large_file_->identity.size - cut_offset_;
  const Extent extent{
      large_file_, cut_offset_, std::min(left, block_bytes_), left <= block_bytes_, {}};
  cut_offset_ += extent.length;
  if (extent.last) large_file_.reset();
  return WorkBlock{.entries = {extent}};
}

void Splitter::add(Entry entry, size_t text_bytes, u64 bytes) {
  filling_.entries.push_back(std::move(entry));
  text_bytes_ += text_bytes;
  bytes_ += bytes;
  if (filling_.entries.size() == limits::kBlockEntriesMax || text_bytes_ >= kBlockTextBytes ||
      bytes_ >= block_bytes_ || inline_bytes_ == inline_bytes_max(block_bytes_)) {
    flush();
  }
}

}  // namespace dragon
