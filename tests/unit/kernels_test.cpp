#include <algorithm>
#include <array>

#include "kernels/crc/crc.h"
#include "kernels/fastcdc/scanner.h"
#include "kernels/md5/md5.h"
#include "kernels/sha1/sha1.h"
#include "kernels/sha256/sha256.h"
#include "kernels/sha512/sha512.h"
#include "kernels/xet/gear.h"
#include "kernels/xet/scanner.h"
#include "support/catch.h"
#include "support/oracle.h"

namespace dragon::test {
namespace {

using namespace kernels;

// Each message has an allocation of its own that ends where it does, so ASan sees any overread.
struct Message {
  Message(Random& random, size_t length)
      : skew(between(random, 0, 63)), storage(random_bytes(random, skew + length)) {}
  std::span<const u8> bytes() const { return std::span(storage).subspan(skew); }

  size_t skew;
  Bytes storage;
};

void check_whole(Hasher& hasher, const AlgorithmInfo& algorithm,
                 const std::vector<Message>& messages) {
  std::vector<Bytes> digests(messages.size(), Bytes(algorithm.digest_bytes));
  std::vector<Segment> segments;
  for (size_t i = 0; i < messages.size(); ++i)
    segments.push_back({messages[i].bytes(), digests[i].data()});
  hasher.hash(segments);
  for (size_t i = 0; i < messages.size(); ++i) {
    CAPTURE(messages[i].bytes().size());
    REQUIRE(digests[i] == reference_digest(algorithm.id, messages[i].bytes()));
  }
}

// All the messages advance together, each by steps of its own.
void check_in_steps(Hasher& hasher, const AlgorithmInfo& algorithm,
                    const std::vector<Message>& messages, Random& random) {
  std::vector<Partial> partials(messages.size(), algorithm.begin(0));
  std::vector<size_t> offsets(messages.size());
  for (int step = 0; step <= 5; ++step) {
    std::vector<Segment> segments;
    for (size_t i = 0; i < messages.size(); ++i) {
      const auto left = messages[i].bytes().subspan(offsets[i]);
      const size_t length = step == 5 ? left.size() : awkward_length(random, left.size());
      segments.push_back({left.first(length), nullptr, &partials[i], offsets[i]});
      offsets[i] += length;
    }
    hasher.hash(segments);
    partials = std::vector<Partial>(partials);  // A copy must carry on as the original would.
  }
  for (size_t i = 0; i < messages.size(); ++i) {
    Bytes digest(algorithm.digest_bytes);
    algorithm.finish(partials[i], digest.data());
    REQUIRE(digest == reference_digest(algorithm.id, messages[i].bytes()));
  }
}

void check_hasher(Hasher& hasher, const AlgorithmInfo& algorithm) {
  for (u64 seed = 0; seed < 12; ++seed) {
    CAPTURE(algorithm.name, seed);
    Random random(seed);
    std::vector<Message> messages;
    for (u64 count = seed < 3 ? seed + 1 : between(random, 4, 70); count != 0; --count) {
      messages.emplace_back(random, awkward_length(random, 40000));
    }
    check_whole(hasher, algorithm, messages);
    check_in_steps(hasher, algorithm, messages, random);
  }
}

}  // namespace

TEST_CASE("every algorithm is right for every short length, at every level") {
  Random random(1);
  std::vector<Message> messages;
  for (size_t length = 0; length <= 1100; ++length) messages.emplace_back(random, length);
  for (const SimdLevel level : levels_under_test()) {
    for (const AlgorithmInfo& algorithm : all_algorithms()) {
      CAPTURE(name_of(level), algorithm.name);
      check_whole(*algorithm.make_hasher(level), algorithm, messages);
    }
  }
}

TEST_CASE("every algorithm is right for any mix of messages, whole or in steps") {
  for (const SimdLevel level : levels_under_test()) {
    CAPTURE(name_of(level));
    for (const AlgorithmInfo& algorithm : all_algorithms())
      check_hasher(*algorithm.make_hasher(level), algorithm);
  }
}

TEST_CASE("each MD5 and SHA kernel is right, whether or not it would be chosen here") {
  for (const SimdLevel level : levels_under_test()) {
    const auto check_all = [&](Algorithm id, const ChainFormat& format,
                               const std::vector<BlockKernel>& all) {
      for (const BlockKernel& kernel : all) {
        CAPTURE(name_of(level), kernel.lanes);
        if (kernel.lanes != 0)
          check_hasher(*make_chain_hasher(format, KernelChoice::only(kernel)), info(id));
      }
    };
    check_all(Algorithm::md5, md5::kFormat, md5::candidate_kernels(level));
    check_all(Algorithm::sha256, sha256::kFormat, sha256::candidate_kernels(level));
    check_all(Algorithm::sha1, sha1::kFormat, sha1::candidate_kernels(level));
    check_all(Algorithm::sha512, sha512::kFormat, sha512::candidate_kernels(level));
  }
}

TEST_CASE("each CRC kernel gives the catalogued check value and agrees with bitwise division") {
  using Case = std::tuple<crc::Variant, Algorithm, u64>;
  const Bytes digits{'1', '2', '3', '4', '5', '6', '7', '8', '9'};
  for (const auto& [variant, id, check] :
       {Case{crc::Variant::crc32, Algorithm::crc32, 0xcbf43926},
        Case{crc::Variant::crc32c, Algorithm::crc32c, 0xe3069283},
        Case{crc::Variant::crc64nvme, Algorithm::crc64nvme, 0xae8b14860a799888}}) {
    for (const crc::FoldKernel kernel : crc::fold_kernels(levels_under_test().back())) {
      const crc::Calculator calculator(variant, kernel);
      REQUIRE(calculator.extend(0, digits) == check);
      Random random(2);
      for (int i = 0; i < 100; ++i) {
        const Message message(random, awkward_length(random, 5000));
        REQUIRE(calculator.extend(0, message.bytes()) ==
                crc::read_digest(variant, reference_digest(id, message.bytes()).data()));
      }
    }
  }
}

TEST_CASE("ranges of a mergeable algorithm, cut at any byte, merge into the whole") {
  for (const AlgorithmInfo& algorithm : all_algorithms()) {
    if (algorithm.parallelism != Parallelism::mergeable) continue;
    const auto hasher = algorithm.make_hasher(levels_under_test().back());
    for (u64 seed = 0; seed < 300; ++seed) {
      CAPTURE(algorithm.name, seed);
      Random random(seed);
      const Bytes bytes = random_bytes(random, awkward_length(random, 70000));
      Partial whole = algorithm.begin(0);
      for (size_t at = 0; at < bytes.size();) {
        Partial range = algorithm.begin(at);
        const Segment segment{
            std::span(bytes).subspan(at, awkward_length(random, bytes.size() - at)), nullptr,
            &range, at};
        hasher->hash({&segment, 1});
        algorithm.merge(whole, range);
        at += segment.bytes.size();
      }
      Bytes digest(algorithm.digest_bytes);
      algorithm.finish(whole, digest.data());
      REQUIRE(digest == reference_digest(algorithm.id, bytes));
    }
  }
}

TEST_CASE("BLAKE3's leaf counter carries past 32 bits") {
  constexpr u64 kFirstLeaf = (u64{1} << 32) - 8;
  Random random(3);
  const Bytes bytes = random_bytes(random, size_t{24} * 1024);
  for (const SimdLevel level : levels_under_test()) {
    // Dummy nodes stand for the first 4 TiB, in both the expected and the actual tree.
    blake3::Fragment start;
    u64 at = 0;
    for (const blake3::Subtree& subtree : blake3::subtrees_within(0, kFirstLeaf * 1024)) {
      start.append_node({subtree, {}});
      at += subtree.bytes;
    }
    REQUIRE(at == kFirstLeaf * 1024);

    blake3::Fragment expected = start;
    for (const auto& [offset, length] : blake3::subtrees_within(at, bytes.size())) {
      blake3::ChainingValue cv{};
      std::ranges::copy(
          reference_subtree(std::span(bytes).subspan(offset - at, length), offset / 1024),
          cv.begin());
      expected.append_node({{offset, length}, cv});
    }
    Partial found = start;
    const Segment segment{bytes, nullptr, &found, at};
    info(Algorithm::blake3).make_hasher(level)->hash({&segment, 1});

    Bytes expected_digest(32);
    Bytes found_digest(32);
    expected.finish(expected_digest.data());
    info(Algorithm::blake3).finish(found, found_digest.data());
    REQUIRE(found_digest == expected_digest);
  }
}

TEST_CASE("FastCDC cuts do not depend on how the bytes arrive") {
  for (u64 seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const u32 average = 1024U << between(random, 0, 3);
    Bytes bytes = patchy_bytes(random, between(random, 0, 100000));
    // End just after a byte that would cut, where an odd length hides it from the reference.
    if (const auto cuts = reference_cuts(bytes, average); seed % 2 == 0 && cuts.size() > 1) {
      bytes.resize(bytes.size() - cuts.back() + 1);
    }

    fastcdc::Scanner scanner(average);
    std::vector<u32> lengths{0};
    for (std::span<const u8> left = bytes; !left.empty();) {
      const size_t offered = std::max<size_t>(1, awkward_length(random, left.size()));
      const auto [taken, cut] = scanner.advance(left.first(offered), offered == left.size());
      lengths.back() += static_cast<u32>(taken);
      if (cut) lengths.push_back(0);
      left = left.subspan(taken);
    }
    if (lengths.back() == 0) lengths.pop_back();
    REQUIRE(lengths == reference_cuts(bytes, average));
  }
}

TEST_CASE("Xet's cuts are those of its definition, however the bytes arrive") {
  for (u64 seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Bytes bytes = (seed % 2 == 0 ? patchy_bytes : random_bytes)(random, 700000);
    std::vector<size_t> expected{0};
    u64 hash = 0;
    for (const u8 byte : bytes) {
      hash = 2 * hash + xet::kGear[byte];
      if (++expected.back() < 131072 && (expected.back() < 8192 || hash >> 48 != 0)) continue;
      expected.push_back(hash = 0);
    }

    xet::Scanner scanner;
    std::vector<size_t> lengths{0};
    for (std::span<const u8> left = bytes; !left.empty();) {
      const auto [taken, cut] = scanner.advance(left.first(awkward_length(random, left.size())));
      lengths.back() += taken;
      if (cut) lengths.push_back(0);
      left = left.subspan(taken);
    }
    REQUIRE(lengths == expected);
  }
}

}  // namespace dragon::test
