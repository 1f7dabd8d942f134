// Xet, the file hash of the Hugging Face Hub. Algorithm::xet is the keyed BLAKE3 of its chunks.
#include <algorithm>
#include <string>

#include "kernels/blake3/blake3.h"
#include "kernels/xet/tree.h"

namespace dragon::kernels::xet {
namespace {

using blake3::Mode;

// The keys are those of Xet's specification.
constexpr Mode kChunkMode{{0x77f59766, 0xde50955b, 0xaccb3531, 0x1c1897a5, 0x1021e49d, 0x582beb9b,
                           0x4bb0d0b4, 0x29f2ad93},
                          Mode::kKeyedHash};
constexpr Mode kNodeMode{{0xc7c57e01, 0x962947a5, 0x666694fd, 0xe6028ab4, 0x6f53dd5d, 0xd26dc737,
                          0xe65263f8, 0x3f71534a},
                         Mode::kKeyedHash};
constexpr Mode kFileMode{{}, Mode::kKeyedHash};

Tree::Hash keyed_hash(const Mode& mode, std::span<const u8> bytes) {
  blake3::Fragment message(0, mode);
  message.append_bytes(bytes);
  Tree::Hash hash{};
  message.finish(hash.data());
  return hash;
}

// Xet writes a hash as four little-endian numbers.
Tree::Hash as_spelled(Tree::Hash hash) {
  for (size_t at = 0; at < hash.size(); at += sizeof(u64))
    std::ranges::reverse(std::span(hash).subspan(at, sizeof(u64)));
  return hash;
}

}  // namespace

void Tree::add_chunk(const u8* hash, u64 bytes) {
  Node node{{}, bytes};
  std::copy_n(hash, node.hash.size(), node.hash.begin());
  add(0, node);
}

void Tree::add(size_t level, const Node& node) {
  constexpr size_t kGroupNodesMin = 3;
  constexpr size_t kGroupNodesMax = 9;
  if (level == groups_.size()) groups_.emplace_back();
  groups_[level].push_back(node);
  const size_t count = groups_[level].size();
  if (count == kGroupNodesMax || (count >= kGroupNodesMin && node.hash[24] % 4 == 0))
    close_group(level);
}

void Tree::close_group(size_t level) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string lines;
  u64 bytes = 0;
  for (const Node& node : groups_[level]) {
    for (const u8 byte : as_spelled(node.hash)) lines += {kDigits[byte >> 4], kDigits[byte & 15]};
    lines += " : " + std::to_string(node.bytes) + "\n";
    bytes += node.bytes;
  }
  groups_[level].clear();
  add(level + 1,
      {keyed_hash(kNodeMode, {reinterpret_cast<const u8*>(lines.data()), lines.size()}), bytes});
}

// The root is the only node that the top level has ever had.
Tree::Hash Tree::finish() {
  if (groups_.empty()) return {};
  for (size_t level = 0; level + 1 < groups_.size() || groups_[level].size() > 1; ++level) {
    if (!groups_[level].empty()) close_group(level);
  }
  return as_spelled(keyed_hash(kFileMode, groups_.back().front().hash));
}

}  // namespace dragon::kernels::xet

dragon::kernels::AlgorithmInfo dragon::kernels::describe_xet() {
  AlgorithmInfo info = describe_blake3();
  info.id = Algorithm::xet;
  info.name = "xet";
  info.tag = "XET";
  info.make_hasher = [](SimdLevel level) { return blake3::make_hasher(level, xet::kChunkMode); };
  info.begin = [](u64 offset) { return Partial{blake3::Fragment(offset, xet::kChunkMode)}; };
  info.device = {};
  return info;
}
