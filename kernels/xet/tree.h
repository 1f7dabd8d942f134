// Xet's hash of a file, from its chunks. It keeps a few nodes for each level of the tree, and
// belongs to one thread.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/word.h"

namespace dragon::kernels::xet {

class Tree {
 public:
  using Hash = std::array<u8, 32>;

  // `hash` is the chunk's digest under Algorithm::xet.
  void add_chunk(const u8* hash, u64 bytes);
  // Call once. The bytes are in the order in which Xet spells them.
  Hash finish();

 private:
  struct Node {
    Hash hash;
    u64 bytes;
  };

  void add(size_t level, const Node& node);
  void close_group(size_t level);

  std::vector<std::vector<Node>> groups_;  // For each level, its nodes that have no parent yet.
};

}  // namespace dragon::kernels::xet
