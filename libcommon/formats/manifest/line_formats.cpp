#include "formats/manifest/line_formats.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace dragon {
namespace {

constexpr auto kNone = std::string_view::npos;

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Removes and returns the text before the first of `separators`, and removes that separator too.
std::string_view take_field(std::string_view& text, std::string_view separators) {
  // find_first_of() would call memchr() for each byte of the text.
  std::string_view field = text;
  for (const char separator : separators) field = field.substr(0, field.find(separator));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

std::optional<std::string> path_from(std::string_view text, bool is_escaped) {
  std::optional<std::string> path = is_escaped ? unescape_line(text) : std::string(text);
  return path && !path->empty() && path->find('\0') == kNone ? path : std::nullopt;
}

std::optional<FileLine> file_line(std::string_view path, bool is_escaped, std::string_view digest,
                                  std::string name) {
  std::optional<std::string> plain = path_from(path, is_escaped);
  const std::optional<Digest> parsed = plain ? parse_digest(digest) : std::nullopt;
  if (!parsed) return {};
  return FileLine{std::move(*plain), {{*parsed, std::move(name)}}};
}

bool starts_with_mode_flag(std::string_view text) {
  return text.size() > 1 && (text[0] == ' ' || text[0] == '*');
}

// `TAG (PATH) = VALUE`
struct BsdFields {
  std::string_view tag;
  std::string_view path;
  bool is_escaped;
  std::string_view value;
};

std::optional<BsdFields> split_bsd_line(std::string_view line, bool is_raw) {
  line = trim(line);
  const bool is_escaped = take_prefix(line, "\\") && !is_raw;
  const std::string_view tag = trim(take_field(line, "("));
  const size_t close = line.rfind(')');
  if (tag.empty() || tag.find_first_of(kBlanks) != kNone || close == kNone) return {};
  std::string_view rest = trim(line.substr(close + 1));
  if (!take_prefix(rest, "=")) return {};
  return BsdFields{tag, line.substr(0, close), is_escaped, trim(rest)};
}

std::optional<Record> listing_start(u64 version, std::string_view name, std::string_view chunking) {
  const std::optional<DigestSpec> algorithm = version == 1 ? spec_named(name) : std::nullopt;
  const std::optional<DigestSpec> spec =
      algorithm ? with_chunking(*algorithm, chunking) : std::nullopt;
  return spec ? std::optional<Record>(ListingStart{*spec}) : std::nullopt;
}

std::optional<Record> record_from(const nlohmann::json& object) {
  const auto count = [&](const char* key) {
    return object.at(key).get_ref<const nlohmann::json::number_unsigned_t&>();
  };
  const std::string type = object.value("type", "");
  if (type == "dragon-chunks")
    return listing_start(count("version"), object.at("algorithm").get<std::string>(),
                         object.at("chunking").get<std::string>());
  if (type == "end") return ListingEnd{count("count")};

  const std::optional<std::string> spelled =
      object.contains("path_base64") ? from_base64(object.at("path_base64").get<std::string>())
                                     : object.at("path").get<std::string>();
  const std::optional<std::string> path = path_from(spelled.value_or(""), false);
  if (!path) return {};
  if (type == "file") {
    const nlohmann::json& link = object.at("link_id");
    return ListedFile{*path, object.at("status") == "ok", count("size"),
                      link.is_null() ? "" : link.get<std::string>()};
  }
  FileLine line{*path, {}};
  for (const auto& [key, value] : object.items()) {
    if (!spec_named(key)) continue;
    const std::optional<Digest> digest = parse_digest(value.get<std::string>());
    if (!digest) return {};
    line.digests.push_back({*digest, key});
  }
  if (line.digests.empty()) return {};
  if (type == "chunk")
    return ChunkLine{*path, count("offset"), count("length"), line.digests[0].digest};
  return type.empty() ? std::optional<Record>(std::move(line)) : std::nullopt;
}

}  // namespace

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kBlanks)));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::optional<Digest> parse_digest(std::string_view text) {
  Digest digest;
  if (text.size() > 2 && text.starts_with('"') && text.ends_with('"'))
    text = text.substr(1, text.size() - 2);
  std::string respelled;
  if (text.ends_with('=')) {  // rclone writes the base64 that is meant for URLs.
    respelled = text;
    std::ranges::replace(respelled, '-', '+');
    std::ranges::replace(respelled, '_', '/');
    text = respelled;
  } else if (const size_t dash = text.find('-'); dash != kNone) {
    digest.s3_parts = parse_count(text.substr(dash + 1)).value_or(0);
    if (digest.s3_parts == 0) return {};
    text = text.substr(0, dash);
  }
  // Only SHA-384 has no padding in base64. It is as long as SHA-256 in hex, and must not be
  // mistaken for one with a damaged digit.
  constexpr size_t kUnpaddedBytes = 64;
  const auto is_not_hex = [](u8 c) { return std::isxdigit(c) == 0; };
  std::optional<std::string> bytes = text.ends_with('=') ? from_base64(text) : from_hex(text);
  if (!bytes && text.size() == kUnpaddedBytes && std::ranges::count_if(text, is_not_hex) > 16)
    bytes = from_base64(text);
  if (!bytes || bytes->size() < sizeof(u32) || bytes->size() > digest.storage.size()) return {};
  digest.size = bytes->size();
  std::ranges::copy(as_bytes(*bytes), digest.storage.begin());
  return digest;
}

bool has_mode_flag(std::string_view gnu_line) {
  gnu_line.remove_prefix(std::min(gnu_line.size(), gnu_line.find_first_not_of(kBlanks)));
  take_field(gnu_line, kBlanks);
  return starts_with_mode_flag(gnu_line);
}

std::optional<FileLine> parse_gnu_line(std::string_view line, bool is_raw, ModeFlag flag) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(kBlanks)));
  const bool is_escaped = take_prefix(line, "\\") && !is_raw;
  const bool is_xxh3 = take_prefix(line, "XXH3_");
  const std::string_view digest = take_field(line, kBlanks);
  if (flag == ModeFlag::possible && starts_with_mode_flag(line)) line.remove_prefix(1);
  return file_line(line, is_escaped, digest, is_xxh3 ? "xxh3" : "");
}

std::optional<FileLine> parse_bsd_line(std::string_view line, bool is_raw) {
  std::optional<BsdFields> fields = split_bsd_line(line, is_raw);
  if (!fields) return {};
  const bool is_little_endian = fields->tag.starts_with("XXH") && fields->tag.ends_with("_LE");
  fields->tag.remove_suffix(is_little_endian ? 3 : 0);
  std::optional<FileLine> parsed =
      file_line(fields->path, fields->is_escaped, fields->value, usual_digest_name(fields->tag));
  if (parsed && is_little_endian) parsed->digests[0].digest = parsed->digests[0].digest.reversed();
  return parsed;
}

// Any other unknown tag may be a known one that was damaged.
std::optional<FileLine> parse_unusable_line(std::string_view line, bool is_raw) {
  constexpr std::array<std::string_view, 27> kTagStarts{
      "size",  "aich",     "blake2b-", "blake2s",   "btih",    "ed2k",     "edon",
      "gost",  "has-160",  "has160",   "keccak",    "md2",     "md4",      "ripemd",
      "rmd",   "sha3-224", "sha3-384", "sha2-512/", "sha512/", "sha512t",  "shake",
      "skein", "sm3",      "snefru",   "tiger",     "tth",     "whirlpool"};
  const std::optional<BsdFields> fields = split_bsd_line(line, is_raw);
  if (!fields) return {};
  const std::string tag = usual_digest_name(fields->tag);
  const std::optional<std::string> path = path_from(fields->path, fields->is_escaped);
  const bool is_well_known = std::ranges::any_of(
      kTagStarts, [&](std::string_view start) { return tag.starts_with(start); });
  return is_well_known && path ? std::optional(FileLine{*path, {{{}, tag}}}) : std::nullopt;
}

std::optional<FileLine> parse_sfv_line(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(kBlanks) + 1);
  const size_t blank = line.find_last_of(kBlanks);
  if (blank == kNone || line.size() - blank != 9) return {};
  return file_line(line.substr(0, line.find_last_not_of(kBlanks, blank) + 1), false,
                   line.substr(blank + 1), "crc32");
}

std::optional<FileLine> parse_hashdeep_line(std::string_view line,
                                            const std::vector<std::string>& columns) {
  if (!parse_count(take_field(line, ","))) return {};
  std::vector<ListedDigest> digests;
  for (const std::string& column : columns) {
    const std::optional<Digest> digest = parse_digest(take_field(line, ","));
    if (!digest) return {};
    digests.push_back({*digest, usual_digest_name(column)});
  }
  // Unknown algorithms (Tiger, Whirlpool) are ignored if the line also has a known one.
  const auto is_unknown = [](const ListedDigest& listed) { return !spec_named(listed.name); };
  if (!std::ranges::all_of(digests, is_unknown)) std::erase_if(digests, is_unknown);
  std::optional<std::string> path = path_from(line, false);
  return path && !digests.empty() ? std::optional(FileLine{std::move(*path), std::move(digests)})
                                  : std::nullopt;
}

std::optional<Record> parse_json_line(std::string_view line) {
  try {
    return record_from(nlohmann::json::parse(line));
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

std::optional<Record> parse_listing_line(std::string_view line, bool is_raw) {
  if (take_prefix(line, "#dragon-chunks ")) {
    const u64 version = parse_count(take_field(line, " ")).value_or(0);
    const std::string_view name = take_field(line, " ");
    return listing_start(version, name, trim(line));
  }
  if (take_prefix(line, "#end ")) {
    const std::optional<u64> count = parse_count(trim(line));
    return count ? std::optional<Record>(ListingEnd{*count}) : std::nullopt;
  }
  if (take_prefix(line, "#file ")) {
    const std::string_view status = take_field(line, " ");
    const std::optional<u64> size = parse_count(take_field(line, " "));
    const std::string_view link = take_field(line, " ");
    const std::optional<std::string> path = path_from(line, !is_raw);
    if ((status != "ok" && status != "failed") || !size || !path) return {};
    return ListedFile{*path, status == "ok", *size, std::string(link == "-" ? "" : link)};
  }
  const bool is_escaped = take_prefix(line, "\\");
  const std::optional<Digest> digest = parse_digest(take_field(line, "\t"));
  const std::optional<u64> offset = parse_count(take_field(line, "\t"));
  const std::optional<u64> length = parse_count(take_field(line, "\t"));
  std::optional<std::string> path = path_from(line, is_escaped);
  if (!digest || !offset || !length || !path) return {};
  return ChunkLine{std::move(*path), *offset, *length, *digest};
}

}  // namespace dragon
