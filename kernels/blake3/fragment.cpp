#include "kernels/blake3/fragment.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/blake3/mode.h"

namespace dragon::kernels::blake3 {
namespace {

void compress_block(u32 (&cv)[8], std::span<const u8> block, u64 counter, u32 flags) {
  u32 m[16] = {};
  std::copy(block.begin(), block.end(), reinterpret_cast<u8*>(m));
  compress<u32>(cv, m, static_cast<u32>(counter), static_cast<u32>(counter >> 32),
                static_cast<u32>(block.size()), flags);
}

ChainingValue leaf_cv(const Mode& mode, std::span<const u8> leaf, u64 offset, u32 root) {
  u32 cv[8];
  mode.start(cv);
  u32 flags = mode.flags | kLeafStart;
  for (; leaf.size() > kBlockBytes; leaf = leaf.subspan(kBlockBytes), flags = mode.flags) {
    compress_block(cv, leaf.first(kBlockBytes), offset / kLeafBytes, flags);
  }
  compress_block(cv, leaf, offset / kLeafBytes, flags | kLeafEnd | root);
  return std::bit_cast<ChainingValue>(cv);
}

ChainingValue parent_cv(const Mode& mode, const ChainingValue& left, const ChainingValue& right,
                        u32 root) {
  u32 cv[8];
  mode.start(cv);
  compress_block(cv, std::bit_cast<std::array<u8, kBlockBytes>>(std::array{left, right}), 0,
                 mode.flags | kParent | root);
  return std::bit_cast<ChainingValue>(cv);
}

// Joins the last two nodes for as long as they are siblings whose parent starts at `floor` or
// later.
void join_siblings(const Mode& mode, std::vector<Fragment::Node>& nodes, u64 floor) {
  while (nodes.size() >= 2) {
    Fragment::Node& left = nodes[nodes.size() - 2];
    const Fragment::Node& right = nodes.back();
    const auto [offset, bytes] = left.subtree;
    if (offset < floor || bytes != right.subtree.bytes || offset % (2 * bytes) != 0) return;
    left = {{offset, 2 * bytes}, parent_cv(mode, left.cv, right.cv, 0)};
    nodes.pop_back();
  }
}

u64 next_leaf_boundary(u64 offset) { return divide_up<u64>(offset, kLeafBytes) * kLeafBytes; }

}  // namespace

std::vector<Subtree> subtrees_within(u64 offset, u64 bytes) {
  std::vector<Subtree> subtrees;
  const u64 end = offset + bytes;
  for (u64 at = next_leaf_boundary(offset); at < end; at += subtrees.back().bytes) {
    const u64 fits = at == 0 ? std::bit_floor(end - 1)
                             : std::min(std::bit_floor(end - at), u64{1} << std::countr_zero(at));
    if (fits < kLeafBytes) break;
    subtrees.push_back({at, fits});
  }
  return subtrees;
}

Fragment::Fragment(u64 offset) : Fragment(offset, kPlain) {}

void Fragment::append(std::span<const u8> bytes, const ChainingValue* cvs) {
  const u64 offset = end_;
  for (const Subtree& subtree : subtrees_within(offset, bytes.size())) {
    append_bytes(bytes.subspan(end_ - offset, subtree.offset - end_));
    append_node({subtree, *cvs++});
  }
  append_bytes(bytes.subspan(end_ - offset));
}

void Fragment::append(const Fragment& next) {
  append_bytes(next.head_);
  for (const Node& node : next.nodes_) append_node(node);
  append_bytes(next.tail_);
}

void Fragment::append_bytes(std::span<const u8> bytes) {
  while (!bytes.empty()) {
    if (tail_.size() == kLeafBytes) close_leaf();
    std::vector<u8>& loose = end_ < next_leaf_boundary(begin_) ? head_ : tail_;
    const auto taken = bytes.first(std::min<u64>(bytes.size(), kLeafBytes - end_ % kLeafBytes));
    loose.insert(loose.end(), taken.begin(), taken.end());
    end_ += taken.size();
    bytes = bytes.subspan(taken.size());
  }
}

void Fragment::append_node(const Node& node) {
  if (tail_.size() == kLeafBytes) close_leaf();
  nodes_.push_back(node);
  end_ += node.subtree.bytes;
  // A parent at offset 0 would be the root if nothing followed, so those wait for finish().
  join_siblings(*mode_, nodes_, 1);
}

void Fragment::close_leaf() {
  const u64 offset = end_ - kLeafBytes;
  nodes_.push_back({{offset, kLeafBytes}, leaf_cv(*mode_, tail_, offset, 0)});
  tail_.clear();
  join_siblings(*mode_, nodes_, 1);
}

Fragment Fragment::fully_reduced() const {
  Fragment reduced = *this;
  if (tail_.size() == kLeafBytes) reduced.close_leaf();
  for (const Node& node : std::exchange(reduced.nodes_, {})) {
    reduced.nodes_.push_back(node);
    join_siblings(*mode_, reduced.nodes_, 0);
  }
  return reduced;
}

bool Fragment::operator==(const Fragment& other) const {
  const Fragment a = fully_reduced();
  const Fragment b = other.fully_reduced();
  return a.begin_ == b.begin_ && a.head_ == b.head_ && a.nodes_ == b.nodes_ && a.tail_ == b.tail_;
}

void Fragment::finish(u8* digest) const {
  std::span<const Node> before = nodes_;
  ChainingValue cv;
  if (tail_.empty() && !nodes_.empty()) {
    cv = nodes_.back().cv;
    before = before.first(before.size() - 1);
  } else {
    cv = leaf_cv(*mode_, tail_, end_ - tail_.size(), nodes_.empty() ? kRoot : 0);
  }

  std::vector<Node> stack;
  for (const Node& node : before) {
    stack.push_back(node);
    join_siblings(*mode_, stack, 0);
  }
  for (size_t i = stack.size(); i-- > 0;)
    cv = parent_cv(*mode_, stack[i].cv, cv, i == 0 ? kRoot : 0);
  std::memcpy(digest, cv.data(), cv.size());
}

}  // namespace dragon::kernels::blake3
