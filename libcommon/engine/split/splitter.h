// Files in, WorkBlocks out: cuts large files into extents and packs small ones together.
// No I/O. It belongs to the thread that walks.
#pragma once

#include <deque>
#include <optional>

#include "model/work_block.h"

namespace dragon {

class Splitter {
 public:
  // The pool's buffers are inline_bytes_max() long.
  Splitter(u64 block_bytes, BufferPool& pool) : block_bytes_(block_bytes), pool_(pool) {}

  // Before each of these, call take() until it returns nullopt.
  void add_reference(FilePtr file);
  void add_failure(Failure failure);

  // The buffer to read the next inline data into; never empty. A file expected to fit in one block
  // gets room for all of it, plus one byte to detect its end.
  std::span<u8> room(u64 bytes_expected);
  // The first `length` bytes of room() are these bytes of `file`.
  void add_inline(FilePtr file, u64 offset, size_t length, bool last);

  // Closes the block that is being filled, so that take() can return it.
  void flush();
  bool empty() const { return filling_.entries.empty(); }
  std::optional<WorkBlock> take();

 private:
  void add(Entry entry, size_t text_bytes, u64 bytes);

  u64 block_bytes_;
  BufferPool& pool_;
  std::deque<WorkBlock> ready_;

  WorkBlock filling_;
  std::shared_ptr<Buffer> buffer_;
  size_t inline_bytes_ = 0;
  size_t text_bytes_ = 0;
  u64 bytes_ = 0;

  // A large file's extents are made one at a time, as they are taken.
  FilePtr large_file_;
  u64 cut_offset_ = 0;
};

}  // namespace dragon
