// A BLAKE3 message from one offset to another, reduced as far as it can be without the rest.
// Fragments merge at any byte, so nothing upstream has to cut on the tree's boundaries.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/word.h"

namespace dragon::kernels::blake3 {

struct Mode;

using ChainingValue = std::array<u8, 32>;

// A node of the tree. `bytes` is a power of two, at least a leaf, and divides `offset`.
struct Subtree {
  bool operator==(const Subtree&) const = default;

  u64 offset = 0;
  u64 bytes = 0;
};

// The largest subtrees within a range, in order; less than a leaf is left over at its start, and
// at most a leaf at its end. None of them could be the root, which needs a flag of its own.
std::vector<Subtree> subtrees_within(u64 offset, u64 bytes);

class Fragment {
 public:
  struct Node {
    bool operator==(const Node&) const = default;

    Subtree subtree;
    ChainingValue cv;
  };

  explicit Fragment(u64 offset = 0);
  // `mode` must outlive it.
  Fragment(u64 offset, const Mode& mode) : mode_(&mode), begin_(offset), end_(offset) {}

  // Appends `bytes`, given the chaining values of the subtrees_within() them.
  void append(std::span<const u8> bytes, const ChainingValue* cvs);
  void append(const Fragment& next);
  // The node starts at end().
  void append_node(const Node& node);
  // Slow: for the leftover bytes between nodes.
  void append_bytes(std::span<const u8> bytes);

  // Only for a fragment that begins at 0.
  void finish(u8* digest) const;

  // Appending these in order to an empty fragment rebuilds this one.
  std::span<const u8> head() const { return head_; }
  std::span<const Node> nodes() const { return nodes_; }
  std::span<const u8> tail() const { return tail_; }
  u64 end() const { return end_; }

  // Whether both stand for the same bytes, however far each has been reduced.
  bool operator==(const Fragment& other) const;

 private:
  void close_leaf();
  Fragment fully_reduced() const;

  const Mode* mode_;
  u64 begin_;
  u64 end_;
  std::vector<u8> head_;  // Up to the first leaf boundary.
  std::vector<Node> nodes_;
  std::vector<u8> tail_;  // From the last leaf boundary; a whole leaf if it may be the root.
};

}  // namespace dragon::kernels::blake3
