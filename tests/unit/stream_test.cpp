#include "protocol/stream.h"

#include <algorithm>

#include "base/limits.h"
#include "engine/split/splitter.h"
#include "support/catch.h"
#include "support/oracle.h"

namespace dragon::test {
namespace {

FilePtr file_of(const std::string& path, u64 size) {
  return std::make_shared<const File>(
      File{path, 1, FileKind::regular, {1, 2, size, {3, 4}, {-5, 6}}, 7});
}

Bytes encode(const std::vector<WorkBlock>& blocks, bool compress, bool inline_only = false) {
  Bytes bytes;
  const auto add = [&](const protocol::Frame& frame) {
    for (const std::span<const u8> part :
         {std::span<const u8>(frame.envelope.front), frame.bulk, {frame.envelope.back}}) {
      bytes.insert(bytes.end(), part.begin(), part.end());
    }
  };
  protocol::StreamEncoder encoder(compress);
  add(protocol::StreamEncoder::begin({"host", "id", "/", limits::kBlockBytesMin, inline_only}));
  for (const WorkBlock& block : blocks) add(encoder.block(block));
  add(encoder.end());
  return bytes;
}

// The blocks, if the stream reaches its end record.
std::optional<std::vector<WorkBlock>> decode(std::span<const u8> bytes, size_t step = 1000) {
  protocol::StreamDecoder decoder;
  std::vector<WorkBlock> blocks;
  while (!bytes.empty()) {
    const size_t count = std::min({step, bytes.size(), decoder.room().size()});
    std::copy_n(bytes.begin(), count, decoder.room().begin());
    bytes = bytes.subspan(count);
    auto item = decoder.received(count);
    if (std::holds_alternative<protocol::StreamDecoder::End>(item)) return blocks;
    if (auto* block = std::get_if<WorkBlock>(&item)) blocks.push_back(std::move(*block));
  }
  return {};
}

bool is_refused(std::span<const u8> bytes) {
  try {
    return !decode(bytes);
  } catch (const protocol::Malformed&) {
    return true;
  }
}

std::vector<WorkBlock> sample_blocks() {
  BufferPool pool(limits::kInlineBytesMax);
  Splitter splitter(limits::kBlockBytesMin, pool);
  splitter.add_reference(file_of("small", 10));
  splitter.add_failure({"locked", InputError::from_errno(EACCES)});
  std::fill_n(splitter.room(300).begin(), 300, 'x');
  splitter.add_inline(file_of("carried", 300), 0, 300, true);
  splitter.add_reference(file_of("large", 2 * limits::kBlockBytesMin + 1));
  std::vector<WorkBlock> blocks;
  while (auto block = splitter.take()) blocks.push_back(std::move(*block));
  return blocks;
}

}  // namespace

TEST_CASE("small files share a block, and a large one has a block for each extent") {
  const std::vector<WorkBlock> blocks = sample_blocks();
  REQUIRE(blocks.size() == 4);
  REQUIRE(blocks[0].entries.size() == 3);
  const auto& last = std::get<Extent>(blocks[3].entries.at(0));
  REQUIRE((last.offset == 2 * limits::kBlockBytesMin && last.length == 1 && last.last));
}

TEST_CASE("a stream decodes to what was encoded, in steps of any size") {
  const Bytes plain = encode(sample_blocks(), false);
  const Bytes packed = encode(sample_blocks(), true);
  REQUIRE(packed.size() < plain.size() - 200);
  for (const size_t step : {1, 7, 100000}) {
    REQUIRE(encode(decode(plain, step).value(), false) == plain);
    REQUIRE(encode(decode(packed, step).value(), false) == plain);
  }
}

TEST_CASE("a stream that is cut at any byte, or has any bit flipped, is refused") {
  for (const bool compress : {false, true}) {
    Bytes bytes = encode(sample_blocks(), compress);
    for (size_t at = 0; at < bytes.size(); ++at) {
      CAPTURE(at);
      REQUIRE(is_refused(std::span(bytes).first(at)));
      for (int bit = 0; bit < 8; ++bit) {
        bytes[at] ^= static_cast<u8>(1 << bit);
        REQUIRE(is_refused(bytes));
        bytes[at] ^= static_cast<u8>(1 << bit);
      }
    }
  }
}

TEST_CASE("a stream with valid checksums is still refused if its contents are inconsistent") {
  const std::vector<WorkBlock> blocks = sample_blocks();
  REQUIRE(is_refused(encode(blocks, false, true)));
  REQUIRE(is_refused(encode({blocks[1], blocks[3]}, false)));
  REQUIRE(is_refused(encode({blocks[1], blocks[2]}, false)));
  REQUIRE(is_refused(encode({blocks[2], blocks[3]}, false)));
  REQUIRE(is_refused(encode({{{Extent{file_of("short", 5), 0, 6, true}}}}, false)));
  REQUIRE(is_refused(encode({{{Extent{file_of(std::string("a\0b", 3), 5), 0, 5, true}}}}, false)));
}

}  // namespace dragon::test
