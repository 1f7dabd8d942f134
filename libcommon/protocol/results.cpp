#include "protocol/results.h"

#include <algorithm>
#include <bit>

namespace dragon::protocol {
namespace {

namespace blake3 = kernels::blake3;
namespace crc = kernels::crc;

constexpr u8 kHasHead = 1;
constexpr u8 kHasTail = 2;
constexpr u32 kBlank = 1U << 31;
constexpr size_t kLeafBytes = 1024;
// Two for each level of the tree.
constexpr size_t kNodesMax = 128;
constexpr size_t kPartialBytesMax = 2 * kLeafBytes + kNodesMax * 33 + 12;

// Offsets within a piece.
struct Range {
  u64 begin;
  u64 end;
};

// What one digest spec produces for one span. For content-defined chunks, `count` is a maximum.
struct ResultShape {
  std::optional<Range> head{};
  u64 count = 0;
  std::optional<Range> tail{};
};

ResultShape result_shape_of(const Span& span, const DigestSpec& spec, size_t index) {
  if (span.rescan_spec.value_or(index) != index) return {};
  if (span.length == 0) return {.count = spec.cut_mode == CutMode::whole ? 1U : 0U};
  if (spec.is_content_defined()) {
    const u64 shortest = spec.chunk_bytes_min();
    return {.count = (span.length + std::min(span.overlap, span.overscan)) / shortest + 1};
  }

  const u64 piece = spec.piece_bytes(span.file->identity.size);
  const u64 before = span.offset % piece;
  const u64 after = span.end() % piece;
  const bool ends_file = span.reaches_file_end && span.overscan == 0;
  ResultShape shape{.count = span.end() / piece - span.offset / piece +
                             (ends_file && after != 0 ? 1 : 0)};
  if (!ends_file && after != 0) shape.tail = Range{shape.count == 0 ? before : 0, after};
  if (before != 0 && shape.count != 0 && !spec.is_serial()) {
    shape.head = Range{before, before + std::min(span.length, piece - before)};
    --shape.count;
  }
  return shape;
}

void put_counted(Writer& out, std::span<const u8> bytes) {
  out.put(static_cast<u32>(bytes.size()));
  out.put_bytes(bytes);
}

void put_partial(Writer& out, const Partial& partial) {
  if (const auto* fragment = std::get_if<blake3::Fragment>(&partial)) {
    put_counted(out, fragment->head());
    out.put(static_cast<u32>(fragment->nodes().size()));
    for (const blake3::Fragment::Node& node : fragment->nodes()) {
      out.put(static_cast<u8>(std::countr_zero(node.subtree.bytes)));
      out.put_bytes(node.cv);
    }
    put_counted(out, fragment->tail());
  } else if (const auto* remainder = std::get_if<crc::Fragment>(&partial)) {
    out.put(remainder->value);
  } else {
    put_state(out, partial);
  }
}

blake3::Fragment get_fragment(Reader& in, const Range& range, blake3::Fragment fragment) {
  fragment.append_bytes(in.get_bytes(in.get_count(kLeafBytes)));
  for (size_t count = in.get_count(kNodesMax); count != 0; --count) {
    const u64 bytes = u64{1} << std::min(in.get<u8>(), u8{63});
    require(bytes >= kLeafBytes && fragment.end() % bytes == 0 && fragment.end() < range.end &&
                bytes <= range.end - fragment.end(),
            "a BLAKE3 subtree does not fit its span");
    blake3::Fragment::Node node{{fragment.end(), bytes}, {}};
    std::ranges::copy(in.get_bytes(node.cv.size()), node.cv.begin());
    fragment.append_node(node);
  }
  fragment.append_bytes(in.get_bytes(in.get_count(kLeafBytes)));
  require(fragment.end() == range.end, "a BLAKE3 fragment does not fit its span");
  return fragment;
}

Partial get_partial(Reader& in, const DigestSpec& spec, const Range& range) {
  if (spec.is_serial()) return get_state(in, spec, range.end);
  const Partial empty = spec.info().begin(range.begin);
  if (const auto* fragment = std::get_if<blake3::Fragment>(&empty))
    return get_fragment(in, range, *fragment);
  const auto value = in.get<u64>();
  require(spec.info().digest_bytes == sizeof value || value >> 32 == 0, "a CRC is impossible");
  return crc::Fragment{value, range.end - range.begin};
}

void put_pieces(Writer& out, const DigestSpec& spec, const Pieces& pieces) {
  out.put(static_cast<u8>((pieces.head ? kHasHead : 0) | (pieces.tail ? kHasTail : 0)));
  out.put(static_cast<u32>(pieces.digests.size() / spec.info().digest_bytes));
  out.put_bytes(pieces.digests);
  for (size_t i = 0; i < pieces.lengths.size(); ++i)
    out.put(u32{pieces.lengths[i] | (pieces.blank[i] ? kBlank : 0)});
  if (pieces.head) put_partial(out, *pieces.head);
  if (pieces.tail) put_partial(out, *pieces.tail);
}

// The scan must end with the first cut at or after `stop`.
void get_cuts(Reader& in, const Span& span, const DigestSpec& spec, size_t count, Pieces& pieces) {
  const u64 stop = span.end() + std::min(span.overlap, span.overscan);
  const u64 longest = spec.piece_bytes(0);
  u64 position = span.offset;
  for (; count != 0; --count) {
    const auto field = in.get<u32>();
    const u32 length = field & ~kBlank;
    require(position < stop && length != 0 && length <= longest, "a chunk does not fit its span");
    pieces.lengths.push_back(length);
    pieces.blank.push_back((field & kBlank) != 0);
    position += length;
  }
  require(position >= stop && position <= span.readable_end(), "chunks do not fill their span");
}

Pieces get_pieces(Reader& in, const Span& span, const DigestSpec& spec, size_t index) {
  const ResultShape shape = result_shape_of(span, spec, index);
  const auto flags = in.get<u8>();
  const size_t count = in.get_count(shape.count);
  require(flags == ((shape.head ? kHasHead : 0) | (shape.tail ? kHasTail : 0)) &&
              (count == shape.count || spec.is_content_defined()),
          "a result does not fit its span");
  const std::span<const u8> digests = in.get_bytes(count * spec.info().digest_bytes);
  Pieces pieces{.digests = {digests.begin(), digests.end()}};
  if (spec.is_content_defined() && shape.count != 0) get_cuts(in, span, spec, count, pieces);
  if (shape.head) pieces.head = get_partial(in, spec, *shape.head);
  if (shape.tail) pieces.tail = get_partial(in, spec, *shape.tail);
  return pieces;
}

}  // namespace

void put_state(Writer& out, const Partial& state) {
  const auto& chain = std::get<kernels::ChainState>(state);
  for (size_t i = 0; i < chain.word_count; ++i) out.put(chain.words[i]);
  out.put(chain.bytes);
  out.put_bytes(chain.waiting());
}

Partial get_state(Reader& in, const DigestSpec& spec, u64 bytes) {
  require(spec.info().parallelism == Parallelism::serial,
          "that algorithm has no state that can be sent");
  auto chain = std::get<kernels::ChainState>(spec.info().begin(0));
  for (size_t i = 0; i < chain.word_count; ++i) chain.words[i] = in.get<u32>();
  chain.bytes = in.get<u64>();
  require(chain.bytes == bytes, "a state does not fit its span");
  std::ranges::copy(in.get_bytes(chain.waiting().size()), chain.pending.begin());
  return chain;
}

u64 result_bytes_max(const Task& task) {
  constexpr size_t kFieldBytes = 5;  // A length or a count, and a byte.
  const std::vector<DigestSpec>& specs = task.recipe->specs;
  u64 bytes = 0;
  for (const Span& span : task.spans) {
    bytes += kFieldBytes;
    for (size_t i = 0; i < specs.size(); ++i) {
      const ResultShape shape = result_shape_of(span, specs[i], i);
      const size_t length_bytes = specs[i].is_content_defined() ? sizeof(u32) : 0;
      bytes += kFieldBytes + shape.count * (specs[i].info().digest_bytes + length_bytes) +
               ((shape.head ? 1 : 0) + (shape.tail ? 1 : 0)) * kPartialBytesMax;
    }
  }
  return bytes;
}

void put_results(Writer& out, const Recipe& recipe, const TaskResult& result) {
  for (const SpanResult& span : result.spans) {
    out.put_record([&] {
      out.put(static_cast<u8>(span.input_error.has_value()));
      for (size_t i = 0; !span.input_error && i < span.by_spec.size(); ++i)
        put_pieces(out, recipe.specs[i], span.by_spec[i]);
    });
  }
}

std::vector<SpanResult> get_results(Reader& in, const Task& task) {
  const std::vector<DigestSpec>& specs = task.recipe->specs;
  std::vector<SpanResult> results;
  results.reserve(task.spans.size());
  for (const Span& span : task.spans) {
    Reader fields = in.get_record();
    SpanResult& result = results.emplace_back();
    if (fields.get<u8>() != 0) result.input_error = InputError{InputError::Kind::on_server};
    for (size_t i = 0; !result.input_error && i < specs.size(); ++i)
      result.by_spec.push_back(get_pieces(fields, span, specs[i], i));
  }
  return results;
}

}  // namespace dragon::protocol
