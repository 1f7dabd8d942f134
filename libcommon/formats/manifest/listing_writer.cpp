#include "formats/manifest/listing_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "base/limits.h"
#include "base/text.h"
#include "formats/json.h"

namespace dragon {
namespace {

constexpr int kListingVersion = 1;
constexpr size_t kDigitsMax = 20;  // Of a u64.
// Formatting the line of a 4K chunk takes about a twelfth as long as reading and hashing it.
constexpr unsigned kHashingThreadsPerFormatter = 8;
constexpr unsigned kFormattersMax = 8;

// The text of a chunk's line around its three values.
struct LineParts {
  std::string before_digest;
  std::string_view before_offset;
  std::string_view before_length;
  std::string after_length;
};

LineParts line_parts(const Style& style, const DigestSpec& spec, const std::string& path) {
  if (style.format == Format::jsonl) {
    return {fmt::format(R"({{"type":"chunk","{}":")", name_of(spec)), R"(","offset":)",
            R"(,"length":)", "," + json_path_members(path) + "}\n"};
  }
  const Style::Path spelled = style.path(path);
  return {spelled.is_escaped ? "\\" : "", "\t", "\t", "\t" + spelled.text + style.line_end()};
}

// Consecutive chunks of a run, which one thread formats.
struct ChunkLines {
  u64 offset;
  std::span<const u32> lengths;
  std::span<const u8> digests;
  std::string_view text{};
};

// With small chunks this makes millions of lines a second, so they are built in place. What follows
// the offset is made again only when the length changes.
std::string_view format_lines(const ChunkLines& lines, const LineParts& parts, bool is_base64,
                              char* buffer) {
  const auto put = [](char* at, std::string_view text) {
    if (text.size() != 1) return std::copy(text.begin(), text.end(), at);
    *at = text.front();
    return at + 1;
  };
  const auto put_number = [](char* at, u64 number) {
    return std::to_chars(at, at + kDigitsMax, number).ptr;
  };

  const std::span<const u32> lengths = lines.lengths;
  const size_t digest_bytes = lines.digests.size() / lengths.size();
  char* at = buffer;
  std::string_view last_ending;
  u64 offset = lines.offset;
  for (size_t i = 0; i < lengths.size(); offset += lengths[i++]) {
    const auto digest = lines.digests.subspan(i * digest_bytes, digest_bytes);
    at = put(at, parts.before_digest);
    at = is_base64 ? put(at, to_base64(digest)) : write_hex(digest, at);
    char* const ending = put_number(put(at, parts.before_offset), offset);
    at = i != 0 && lengths[i] == lengths[i - 1]
             ? put(ending, last_ending)
             : put(put_number(put(ending, parts.before_length), lengths[i]), parts.after_length);
    last_ending = {ending, at};
  }
  return {buffer, at};
}

}  // namespace

std::string listing_end(const Style& style, u64 files) {
  return style.format == Format::jsonl
             ? Json::object().add("type", "end").add("count", files).text() + "\n"
             : fmt::format("#end {}{}", files, style.line_end());
}

ListingWriter::ListingWriter(const DigestSpec& spec, const Style& style, Output& output,
                             unsigned hashing_threads)
    : spec_(spec),
      style_(style),
      output_(output),
      buffers_(std::clamp(hashing_threads / kHashingThreadsPerFormatter, 1U, kFormattersMax)),
      parallel_for_(static_cast<unsigned>(buffers_.size()), "format") {}

void ListingWriter::chunks(const File& file, const ChunkRun& run) {
  begin_once();
  const LineParts parts = line_parts(style_, spec_, file.path);
  const size_t digest_bytes = spec_.info().digest_bytes;
  const size_t line_bytes_max = parts.before_digest.size() + 2 * digest_bytes +
                                parts.before_offset.size() + parts.before_length.size() +
                                2 * kDigitsMax + parts.after_length.size();
  const size_t lines_max = divide_up<size_t>(kOutputBufferBytes, line_bytes_max);

  std::vector<ChunkLines> groups;
  u64 offset = run.offset;
  for (size_t first = 0; first < run.lengths.size(); groups.clear()) {
    while (first < run.lengths.size() && groups.size() < buffers_.size()) {
      const size_t count = std::min(lines_max, run.lengths.size() - first);
      std::string& buffer = buffers_[groups.size()];
      buffer.resize(std::max(buffer.size(), count * line_bytes_max));
      const auto lengths = std::span(run.lengths).subspan(first, count);
      groups.push_back(
          {offset, lengths,
           std::span(run.digests).subspan(first * digest_bytes, count * digest_bytes)});
      offset = std::reduce(lengths.begin(), lengths.end(), offset, std::plus<u64>());
      first += count;
    }
    const auto format_group = [&](size_t i) {
      groups[i].text = format_lines(groups[i], parts, style_.base64, buffers_[i].data());
    };
    groups.size() == 1 ? format_group(0) : parallel_for_.run(groups.size(), format_group);
    for (const ChunkLines& lines : groups) output_.write(lines.text);
  }
}

void ListingWriter::file_done(const File& file, const FileDigests& digests) {
  write_file_record(file, "ok", digests.size);
}

void ListingWriter::file_failed(const File& file, const InputError& /*error*/) {
  write_file_record(file, "failed", file.identity.size);
}

void ListingWriter::finish() {
  begin_once();
  output_.write(listing_end(style_, file_count_));
}

void ListingWriter::begin_once() {
  if (std::exchange(begun_, true)) return;
  if (style_.format == Format::jsonl) {
    Json header = Json::object().add("type", "dragon-chunks").add("version", kListingVersion);
    header.add("algorithm", name_of(spec_)).add("chunking", chunking_of(spec_));
    output_.write(header.text() + "\n");
  } else {
    output_.write(fmt::format("#dragon-chunks {} {} {}{}", kListingVersion, name_of(spec_),
                              chunking_of(spec_), style_.line_end()));
  }
}

void ListingWriter::write_file_record(const File& file, std::string_view status, u64 size) {
  begin_once();
  ++file_count_;
  const bool is_linked = file.links > 1 && file.kind == FileKind::regular;
  const std::string link =
      is_linked ? fmt::format("{}:{}", file.identity.device, file.identity.inode) : "-";
  if (style_.format == Format::jsonl) {
    output_.write(fmt::format(R"({{"type":"file","status":"{}","size":{},"link_id":{},{}}})"
                              "\n",
                              status, size, is_linked ? json_string(link) : "null",
                              json_path_members(file.path)));
  } else {
    output_.write(fmt::format("#file {} {} {} {}{}", status, size, link,
                              style_.path(file.path).text, style_.line_end()));
  }
}

}  // namespace dragon
