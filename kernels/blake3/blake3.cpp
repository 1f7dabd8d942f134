#include "kernels/blake3/blake3.h"

#include <algorithm>
#include <vector>

#include "kernels/blake3/lanes.h"

namespace dragon::kernels::blake3 {
namespace {

// Hashes the leaves of all segments together, then all their parents, one level at a time. Small
// messages thus fill the lanes as well as a large one does.
class LaneHasher final : public Hasher {
 public:
  LaneHasher(SimdLevel level, const Mode& mode)
      : mode_(mode),
        kernels_(at_level(level, []<SimdLevel Level>() { return lane_kernels<Level>(); })) {}

  void hash(std::span<const Segment> segments) override {
    list_trees(segments);
    hash_leaves();
    while (hash_parents()) {
    }

    const Tree* tree = trees_.data();
    for (size_t i = 0; i < segments.size(); ++i) {
      tops_.clear();
      for (; tree != trees_.data() + trees_.size() && tree->segment == i; ++tree) {
        tops_.push_back(cvs_[tree->first_cv]);
      }
      if (segments[i].digest != nullptr) {
        std::copy(tops_[0].begin(), tops_[0].end(), segments[i].digest);
      } else {
        std::get<Fragment>(*segments[i].partial).append(segments[i].bytes, tops_.data());
      }
    }
  }

 private:
  // A whole message or a subtree. Its current level is `nodes` values from cvs_[first_cv] on.
  struct Tree {
    size_t segment;
    std::span<const u8> bytes;
    u64 offset;
    u32 root;
    size_t first_cv;
    size_t nodes;
  };

  void list_trees(std::span<const Segment> segments) {
    trees_.clear();
    size_t leaves = 0;
    const auto add = [&](size_t segment, std::span<const u8> bytes, u64 offset, u32 root) {
      const size_t nodes = std::max<size_t>(1, divide_up<size_t>(bytes.size(), kLeafBytes));
      trees_.push_back({segment, bytes, offset, root, leaves, nodes});
      leaves += nodes;
    };
    for (size_t i = 0; i < segments.size(); ++i) {
      const Segment& segment = segments[i];
      if (segment.digest != nullptr) {
        add(i, segment.bytes, 0, kRoot);
        continue;
      }
      for (const auto& [offset, bytes] : subtrees_within(segment.offset, segment.bytes.size())) {
        add(i, segment.bytes.subspan(offset - segment.offset, bytes), offset, 0);
      }
    }
    if (cvs_.size() < leaves) {
      cvs_.resize(leaves);
      jobs_.resize(leaves);
    }
  }

  void hash_leaves() {
    NodeJob* job = jobs_.data();
    short_jobs_.clear();
    for (const Tree& tree : trees_) {
      const u32 root = tree.nodes == 1 ? tree.root : 0;
      const u64 counter = tree.offset / kLeafBytes;
      ChainingValue* cv = &cvs_[tree.first_cv];
      const size_t full = tree.bytes.size() / kLeafBytes;
      for (size_t i = 0; i < full; ++i) {
        *job++ = {tree.bytes.data() + i * kLeafBytes, cv[i].data(), counter + i, kLeafBytes, root};
      }
      if (full < tree.nodes) {
        const auto rest = tree.bytes.subspan(full * kLeafBytes);
        short_jobs_.push_back(
            {rest.data(), cv[full].data(), counter + full, static_cast<u32>(rest.size()), root});
      }
    }
    std::sort(short_jobs_.begin(), short_jobs_.end(),
              [](const NodeJob& a, const NodeJob& b) { return a.bytes > b.bytes; });
    kernels_.full_leaves(mode_, jobs_.data(), static_cast<size_t>(job - jobs_.data()));
    kernels_.short_leaves(mode_, short_jobs_.data(), short_jobs_.size());
  }

  // Replaces each tree's level by the one above, in place. False once each has one node.
  bool hash_parents() {
    NodeJob* job = jobs_.data();
    for (const Tree& tree : trees_) {
      ChainingValue* cv = &cvs_[tree.first_cv];
      for (size_t i = 0; i < tree.nodes / 2; ++i) {
        *job++ = {cv[2 * i].data(), cv[i].data(), 0, kBlockBytes, tree.nodes == 2 ? tree.root : 0};
      }
    }
    kernels_.parents(mode_, jobs_.data(), static_cast<size_t>(job - jobs_.data()));
    for (Tree& tree : trees_) {
      ChainingValue* cv = &cvs_[tree.first_cv];
      if (tree.nodes % 2 == 1) cv[tree.nodes / 2] = cv[tree.nodes - 1];
      tree.nodes = divide_up<size_t>(tree.nodes, 2);
    }
    return job != jobs_.data();
  }

  const Mode& mode_;
  LaneKernels kernels_;
  std::vector<Tree> trees_;
  std::vector<ChainingValue> cvs_;
  std::vector<ChainingValue> tops_;
  std::vector<NodeJob> jobs_;
  std::vector<NodeJob> short_jobs_;
};

std::vector<std::span<const u8>> split_for_device(const Segment& segment) {
  std::vector<std::span<const u8>> ranges;
  for (const auto& [offset, bytes] : subtrees_within(segment.offset, segment.bytes.size()))
    ranges.push_back(segment.bytes.subspan(offset - segment.offset, bytes));
  return ranges;
}

void absorb_from_device(Partial& partial, u64 bytes, const u8* output) {
  auto& fragment = std::get<Fragment>(partial);
  Fragment::Node node{{fragment.end(), bytes}, {}};
  std::copy_n(output, node.cv.size(), node.cv.begin());
  fragment.append_node(node);
}

}  // namespace

std::unique_ptr<Hasher> make_hasher(SimdLevel level, const Mode& mode) {
  return std::make_unique<LaneHasher>(level, mode);
}

}  // namespace dragon::kernels::blake3

dragon::kernels::AlgorithmInfo dragon::kernels::describe_blake3() {
  using blake3::Fragment;
  return {.id = Algorithm::blake3,
          .name = "blake3",
          .tag = "BLAKE3",
          .digest_bytes = 32,
          .parallelism = Parallelism::mergeable,
          .make_hasher = [](SimdLevel level) { return blake3::make_hasher(level, blake3::kPlain); },
          .begin = [](u64 offset) { return Partial{Fragment(offset)}; },
          .merge =
              [](Partial& partial, const Partial& next) {
                std::get<Fragment>(partial).append(std::get<Fragment>(next));
              },
          .finish = [](const Partial& partial,
                       u8* digest) { std::get<Fragment>(partial).finish(digest); },
          .device = {blake3::split_for_device, blake3::absorb_from_device}};
}
