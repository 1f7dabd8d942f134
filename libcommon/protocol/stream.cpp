#include "protocol/stream.h"

#include <bit>
#include <utility>

#include "base/limits.h"
#include "protocol/entries.h"
#include "protocol/lz4.h"

namespace dragon::protocol {
namespace {

constexpr u8 kInlineOnly = 1;

StreamHeader get_header(Reader in) {
  StreamHeader header{in.get_text(), in.get_text(), get_path(in), in.get<u64>(),
                      (in.get<u8>() & kInlineOnly) != 0};
  require(std::has_single_bit(header.block_bytes) && header.block_bytes >= limits::kBlockBytesMin &&
              header.block_bytes <= limits::kBlockBytesMax,
          "the block size is impossible");
  return header;
}

}  // namespace

StreamEncoder::StreamEncoder(bool compress)
    : scratch_(compress ? Buffer(limits::kInlineBytesMax) : Buffer()) {}

Frame StreamEncoder::begin(const StreamHeader& header) {
  Writer out;
  out.put_text(header.host);
  out.put_text(header.machine_id);
  out.put_text(header.directory);
  out.put(header.block_bytes);
  out.put(header.inline_only ? kInlineOnly : u8{0});
  return {seal(FrameType::stream_begin, out.bytes()), {}};
}

Frame StreamEncoder::block(const WorkBlock& block) {
  const std::span<const u8> inline_data = block.inline_data.bytes;
  const auto packed =
      scratch_.bytes().empty() ? std::nullopt : lz4_pack(inline_data, scratch_.bytes());
  Writer out;
  out.put(block_count_++);
  out.put(static_cast<u8>(packed ? Packing::lz4 : Packing::none));
  out.put(static_cast<u32>(inline_data.size()));
  put_entries(out, block.entries);
  const std::span<const u8> bulk = packed.value_or(inline_data);
  return {seal(FrameType::work_block, out.bytes(), bulk), bulk};
}

Frame StreamEncoder::end() const {
  Writer out;
  out.put(block_count_);
  return {seal(FrameType::stream_end, out.bytes()), {}};
}

StreamDecoder::Item StreamDecoder::received(size_t count) {
  const FrameReader::Event event = frames_.received(count);
  if (event == FrameReader::Event::descriptor) prepare_for_bulk();
  require(event != FrameReader::Event::damaged, "a frame fails its checksum");
  if (event != FrameReader::Event::frame) return {};

  require(header_.has_value() != (frames_.type() == FrameType::stream_begin),
          "its opening record is missing or repeated");
  switch (frames_.type()) {
    case FrameType::stream_begin:
      header_ = get_header(Reader(frames_.descriptor()));
      bulk_bytes_max_ = inline_bytes_max(header_->block_bytes);
      pool_.emplace(bulk_bytes_max_);
      return *header_;
    case FrameType::work_block:
      return decode_block();
    case FrameType::stream_end:
      require(Reader(frames_.descriptor()).get<u64>() == block_count_, "a block is missing");
      require(!unfinished_, "it ends in the middle of a file");
      return End{};
    default:
      throw Malformed("a frame is of an unknown type");
  }
}

void StreamDecoder::prepare_for_bulk() {
  require(frames_.bulk_bytes() <= bulk_bytes_max_, "a frame has an impossible size");
  bulk_ = frames_.bulk_bytes() == 0 ? nullptr : pool_->take();
  frames_.receive_bulk_into(bulk_ ? bulk_->bytes().first(frames_.bulk_bytes()) : std::span<u8>());
}

WorkBlock StreamDecoder::decode_block() {
  Reader in(frames_.descriptor());
  require(in.get<u64>() == block_count_++, "a block is missing or repeated");
  const auto packing = static_cast<Packing>(in.get<u8>());
  const auto inline_bytes = in.get<u32>();
  std::shared_ptr<Buffer> buffer = std::move(bulk_);
  if (packing == Packing::lz4) {
    require(buffer && inline_bytes <= bulk_bytes_max_, "a frame has an impossible size");
    const std::shared_ptr<Buffer> packed = std::exchange(buffer, pool_->take());
    lz4_unpack(packed->bytes().first(frames_.bulk_bytes()), buffer->bytes().first(inline_bytes));
  } else {
    require(packing == Packing::none, "its data is compressed in an unknown way");
    require(inline_bytes == frames_.bulk_bytes(), "a frame has an impossible size");
  }

  WorkBlock block;
  if (buffer) block.inline_data = {buffer, buffer->bytes().first(inline_bytes)};
  block.entries = get_entries(in, block.inline_data);
  for (const Entry& entry : block.entries) check_sequence(entry);
  return block;
}

void StreamDecoder::check_sequence(const Entry& entry) {
  const std::optional<Extent> before = std::exchange(unfinished_, {});
  const auto* extent = std::get_if<Extent>(&entry);
  if (extent == nullptr)
    return require(!before || before->inline_data, "a file's extents do not join up");

  require(extent->inline_data || !header_->inline_only,
          "it is declared inline, yet holds a reference");
  const bool joins = before ? extent->offset == before->offset + before->length &&
                                  extent->file->path == before->file->path &&
                                  extent->file->identity == before->file->identity &&
                                  extent->inline_data.has_value() == before->inline_data.has_value()
                            : extent->offset == 0;
  require(joins, "a file's extents do not join up");
  if (extent->last) return;
  unfinished_ = *extent;
  if (extent->inline_data) unfinished_->inline_data.emplace();  // Without holding on to the buffer.
}

}  // namespace dragon::protocol
