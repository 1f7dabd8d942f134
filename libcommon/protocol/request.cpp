#include "protocol/request.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/limits.h"
#include "kernels/fastcdc/parameters.h"
#include "protocol/entries.h"
#include "protocol/results.h"

namespace dragon::protocol {
namespace {

constexpr u8 kReachesFileEnd = 1;
constexpr u8 kReference = 2;
constexpr u8 kRepetition = 4;
constexpr u8 kEverySpec = 255;
constexpr u64 kOffsetMax = std::numeric_limits<i64>::max();

// To a server, the parts of a composite digest are chunks like any other.
void put_spec(Writer& out, const DigestSpec& spec, u64 file_bytes) {
  out.put(static_cast<u8>(spec.algorithm));
  out.put(static_cast<u8>(spec.has_parts() ? CutMode::fixed_chunks : spec.cut_mode));
  out.put(spec.has_parts() ? spec.piece_bytes(file_bytes) : spec.bytes);
}

DigestSpec get_spec(Reader in) {
  const auto algorithm = in.get<u8>();
  require(algorithm < kernels::kAlgorithmCount && network_algorithms().test(algorithm),
          "an algorithm is not offered");
  DigestSpec spec{static_cast<Algorithm>(algorithm), static_cast<CutMode>(in.get<u8>()),
                  in.get<u64>()};
  const u64 bytes = spec.bytes;
  const bool is_possible = spec.cut_mode == CutMode::xet_chunks ? spec == spec_named("xet")
                           : spec.is_content_defined()
                               ? std::has_single_bit(bytes) &&
                                     bytes >= kernels::fastcdc::kAverageMin &&
                                     bytes <= kernels::fastcdc::kAverageMax
                           : spec.cut_mode == CutMode::fixed_chunks
                               ? bytes >= limits::kChunkBytesMin && bytes <= kOffsetMax
                               : spec.cut_mode == CutMode::whole && bytes == 0;
  require(is_possible, "a way of cutting is impossible");
  return spec;
}

void put_span(Writer& out, const Span& span, const SpanSource& source) {
  const auto* reference = std::get_if<Reference>(&source);
  out.put(span.offset);
  out.put(span.length);
  out.put(span.overlap);
  out.put(span.overscan);
  out.put(static_cast<u8>((span.reaches_file_end ? kReachesFileEnd : 0) |
                          (reference != nullptr ? kReference : 0) |
                          (std::holds_alternative<Repetition>(source) ? kRepetition : 0)));
  out.put(static_cast<u8>(span.rescan_spec.value_or(kEverySpec)));
  for (const std::optional<Partial>& state : span.states) {
    if (state) put_state(out, *state);
  }
  if (reference == nullptr) return;
  out.put_text(reference->path);
  out.put(span.file->identity.size);
  put_time(out, span.file->identity.modified);
}

void check_range(const Span& span, const Recipe& recipe) {
  require(std::max({span.length, span.overlap, span.overscan}) <= limits::kRequestBytesMax,
          "a span is too long");
  require(span.offset <= kOffsetMax - span.length - span.overscan, "an offset is impossible");
  require(span.length != 0 || (span.readable_end() == 0 && span.reaches_file_end),
          "a span is empty");
  u64 chunk_bytes_max = 0;
  for (const DigestSpec& spec : recipe.specs) {
    if (spec.is_content_defined()) chunk_bytes_max = std::max(chunk_bytes_max, spec.piece_bytes(0));
  }
  require(chunk_bytes_max == 0
              ? span.overlap == 0 && span.overscan == 0
              : span.reaches_file_end || span.overscan >= span.overlap + chunk_bytes_max,
          "an overscan does not suit the recipe");
  require(!span.rescan_spec || (*span.rescan_spec < recipe.specs.size() &&
                                recipe.specs[*span.rescan_spec].is_content_defined()),
          "only a content-defined measure can be asked for alone");
}

void get_states(Reader& in, const Recipe& recipe, Span& span) {
  for (size_t i = 0; i < recipe.specs.size() && !span.rescan_spec; ++i) {
    const DigestSpec& spec = recipe.specs[i];
    const u64 within = span.offset % spec.piece_bytes(0);
    if (!spec.is_serial() || spec.is_content_defined() || within == 0) continue;
    span.states.resize(recipe.specs.size());
    span.states[i] = get_state(in, spec, within);
  }
}

Span get_span(Reader in, const Recipe& recipe, bool& is_repetition) {
  static const auto kNameless = std::make_shared<const File>(File{.kind = FileKind::stream});
  Span span{.file = kNameless,
            .offset = in.get<u64>(),
            .length = in.get<u64>(),
            .overlap = in.get<u64>(),
            .overscan = in.get<u64>()};
  const auto flags = in.get<u8>();
  span.reaches_file_end = (flags & kReachesFileEnd) != 0;
  is_repetition |= (flags & kRepetition) != 0;
  if (const auto only = in.get<u8>(); only != kEverySpec) span.rescan_spec = only;
  check_range(span, recipe);
  get_states(in, recipe, span);
  if ((flags & kReference) == 0) {
    span.inline_data.emplace();
    return span;
  }
  span.file = std::make_shared<const File>(
      File{.path = get_path(in), .identity = {.size = in.get<u64>(), .modified = get_time(in)}});
  const u64 size = span.file->identity.size;
  require(span.reaches_file_end ? span.readable_end() == size : span.readable_end() < size,
          "a span does not fit its file");
  return span;
}

}  // namespace

AlgorithmSet network_algorithms() {
  AlgorithmSet algorithms;
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms())
    algorithms[static_cast<size_t>(row.id)] = row.runs_on_servers;
  return algorithms;
}

RequestEncoder::RequestEncoder(RequestId id, DeviceId device, const Task& task,
                               std::span<const SpanSource> sources)
    : id_(id), first_frame_fields_(std::in_place) {
  Writer& out = *first_frame_fields_;
  out.put(device);
  out.put(static_cast<u32>(task.recipe->specs.size()));
  // Files that share a task are far too small for S3's default part size to differ among them.
  for (const DigestSpec& spec : task.recipe->specs)
    out.put_record([&] { put_spec(out, spec, task.spans.front().file->identity.size); });
  out.put(static_cast<u32>(task.spans.size()));
  for (size_t i = 0; i < task.spans.size(); ++i)
    out.put_record([&] { put_span(out, task.spans[i], sources[i]); });
}

Packet RequestEncoder::next_frame(Packet part, Packing packing) {
  const std::optional<Writer> first_frame_fields = std::exchange(first_frame_fields_, {});
  Writer out;
  out.put(id_);
  out.put(static_cast<u8>(packing));
  if (first_frame_fields) out.put_bytes(first_frame_fields->bytes());
  return make_packet(first_frame_fields ? FrameType::hash_request : FrameType::hash_data,
                     out.bytes(), std::move(part));
}

void Request::attach_data(std::span<const SharedBytes> parts) {
  u64 at = 0;
  for (Span& span : task.spans) {
    for (u64 left = span.inline_data ? span.length + span.overscan : 0; left != 0;) {
      const SharedBytes& part = parts[at / limits::kPartBytes];
      const size_t within = at % limits::kPartBytes;
      const size_t count = std::min<u64>(left, part.bytes.size() - within);
      span.inline_data->push_back(part.part(within, count));
      at += is_repetition ? 0 : count;
      left -= count;
    }
  }
}

PartHeader get_part_header(Reader& in) {
  const PartHeader header{in.get<RequestId>(), static_cast<Packing>(in.get<u8>())};
  require(header.packing <= Packing::lz4, "data is compressed in an unknown way");
  return header;
}

Request get_request(Reader& in, RequestId id) {
  Request request{id, in.get<DeviceId>()};
  Recipe recipe{std::vector<DigestSpec>(in.get_count(limits::kSpecsMax))};
  for (DigestSpec& spec : recipe.specs) spec = get_spec(in.get_record());

  Task& task = request.task;
  task.spans.resize(in.get_count(limits::kTaskSpansMax));
  require(!task.spans.empty(), "a request has no span");
  for (Span& span : task.spans) {
    span = get_span(in.get_record(), recipe, request.is_repetition);
    task.bytes += span.length;
    task.requirements.add(requirements_of(recipe, span));
    request.data_bytes += span.inline_data ? span.length + span.overscan : 0;
  }
  if (request.is_repetition) {
    require(task.spans.size() == 1 && task.spans[0].inline_data, "a repetition is not alone");
    request.data_bytes = limits::kPatternBytes;
  }
  require(!task.requirements.library_state, "that algorithm has no state that can be sent");
  task.recipe = std::make_shared<const Recipe>(std::move(recipe));
  request.result_bytes_max = result_bytes_max(task);
  require(request.result_bytes_max <= limits::kResultBytesMax, "the result would be too large");
  return request;
}

Packet encode_response(RequestId id, DeviceId device, const Recipe& recipe,
                       const TaskResult& result, Seconds processor_time) {
  Writer descriptor;
  descriptor.put(id);
  descriptor.put(device);
  descriptor.put(static_cast<u64>(std::chrono::nanoseconds(ticks(processor_time)).count()));
  Writer results;
  put_results(results, recipe, result);
  return make_packet(FrameType::hash_response, descriptor.bytes(), {share(results.take())});
}

}  // namespace dragon::protocol
