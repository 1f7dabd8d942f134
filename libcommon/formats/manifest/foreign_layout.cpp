#include "formats/manifest/foreign_layout.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "formats/manifest/algorithm_candidates.h"

namespace dragon {
namespace {

using Lines = std::vector<std::string>;

bool consists_of(std::string_view word, std::string_view characters) {
  return !word.empty() && word.find_first_not_of(characters) == std::string_view::npos;
}

bool is_number(std::string_view word) { return consists_of(word, "0123456789"); }

std::vector<std::string_view> words_of(std::string_view line,
                                       std::string_view separators = kBlanks) {
  std::vector<std::string_view> words;
  for (size_t start = 0;
       (start = line.find_first_not_of(separators, start)) != std::string_view::npos;
       start += words.back().size())
    words.push_back(line.substr(start, line.find_first_of(separators, start) - start));
  return words;
}

// A whole one, in hex, base64 or base32. A damaged one has another length, or a stray character.
bool is_whole_digest(std::string_view word) {
  constexpr std::array<size_t, 5> kBase32Lengths{26, 32, 39, 52, 103};
  if (const std::optional<Digest> digest = parse_digest(word))
    return digest->size == 24 || !names_with_length(digest->size).empty();  // Tiger has 24 bytes.
  const std::string lower = to_lower(word);
  return std::ranges::count(kBase32Lengths, word.size()) != 0 &&
         consists_of(lower, "abcdefghijklmnopqrstuvwxyz234567") &&
         4 * std::ranges::count_if(lower, [](char c) { return c > 'f'; }) > std::ssize(lower);
}

// `NAME: ` and then the digest in groups of capitals, perhaps from the next line on.
bool is_from_gpg(const Lines& lines) {
  return std::ranges::any_of(lines, [](const std::string& line) {
    const std::vector<std::string_view> groups =
        words_of(std::string_view(line).substr(line.find_last_of(":=") + 1));
    return groups.size() >= 4 && std::ranges::all_of(groups, [&](std::string_view group) {
             return group.size() == groups[0].size() && consists_of(group, "0123456789ABCDEF");
           });
  });
}

std::optional<std::string> tool_that_wrote(const Lines& lines) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kSigns{{
      {"CertUtil: ", "that of Windows' certutil"},
      {"Algorithm  ", "the table of PowerShell's Get-FileHash"},
      {"Algorithm : ", "the list of PowerShell's Get-FileHash"},
      {"Hashes [", "that of gsutil hash"},
      {"7-Zip ", "that of 7-Zip"},
      {"magnet:?", "magnet links"},
      {"ed2k://", "ed2k links"},
      {"<?xml", "XML"},
      {"DIST ", "that of Gentoo's Manifest"},
  }};
  for (const auto& [start, layout] : kSigns) {
    if (std::ranges::any_of(
            lines, [&, &sign = start](const std::string& line) { return line.starts_with(sign); }))
      return std::string(layout);
  }
  if (is_from_gpg(lines)) return "that of gpg --print-md";
  return {};
}

// The kinds of a line's fields, as in `SIZE DIGEST NAME`. Nullopt if it has no whole digest.
std::optional<std::string> fields_of(std::string_view line) {
  const std::vector<std::string_view> words = words_of(line, " \t,;|\"'=:<>");
  if (words.size() >= 3 && is_number(words[0]) && is_number(words[1]))
    return "that of cksum or sum, with a checksum in decimal and a size";
  std::vector<std::string_view> kinds;
  for (const std::string_view word : words) {
    const bool is_digest = (is_whole_digest(word) || is_whole_digest(std::string(word) + "=") ||
                            is_whole_digest(std::string(word) + "==")) &&
                           !(is_number(word) && word.size() <= 16);
    const std::string_view kind = is_digest ? "DIGEST" : is_number(word) ? "SIZE" : "NAME";
    if (kind != "NAME" || kinds.empty() || kinds.back() != kind) kinds.push_back(kind);
  }
  if (std::ranges::count(kinds, "DIGEST") == 0) return {};
  if (kinds.size() == 1) return "digests without names";
  if (kinds.size() == 2 && kinds[0] == "DIGEST" && line.find(',') == std::string_view::npos)
    return "DIGEST NAME with another separator, encoding or algorithm";
  const char separator = line.find(',') != std::string_view::npos ? ',' : ' ';
  return fmt::format("{}{}", separator == ',' ? "CSV with " : "", fmt::join(kinds, " "));
}

// For a list none of whose first lines can be read.
std::optional<std::string> layout_of_unread(const Lines& lines) {
  const std::string_view first = trim(lines.front());
  if (first.empty() || consists_of(fmt::format("{}", fmt::join(lines, "")), "[] ")) return {};
  if (first == "[" || first == "{" || first.starts_with("[{")) return "JSON of another kind";
  const size_t digits = words_of(first).at(0).size();
  const auto has_as_many_digits = [&](const std::string& line) {
    return consists_of(line.substr(0, digits), "0123456789abcdef") && line.find("  ") == digits;
  };
  if (lines.size() > 1 && digits % 2 == 0 && std::ranges::all_of(lines, has_as_many_digits) &&
      !is_whole_digest(first.substr(0, digits)))
    return fmt::format("digests of {} bytes, as from b3sum -l", digits / 2);
  std::optional<std::string> layout;
  for (const std::string& line : lines) {
    // A BSD line, or one of DRAGON's own, that cannot be read is damaged.
    if (line.starts_with('#') || line.starts_with("{\"path\"") || line.starts_with("{\"type\"") ||
        line.starts_with('\\') || line.find('\0') != std::string::npos)
      return {};
    if (const size_t value = line.rfind(")= ");
        value != std::string::npos && words_of(line.substr(value + 3), ":").size() >= 16)
      return "that of openssl dgst -c, with colons";
    if (line.find(") = ") != std::string::npos && line.find(" (") == line.find(' '))
      return is_whole_digest(line.substr(line.rfind(' ') + 1)) &&
                     !parse_digest(line.substr(line.rfind(' ') + 1))
                 ? std::optional<std::string>("BSD lines in base32")
                 : std::nullopt;
    if (!layout) layout = fields_of(line);
  }
  return layout && first.starts_with('{') ? "JSON of another kind" : layout;
}

// For a name that does not exist: what else its line has, if the rest does. A lost `01 song.mp3`
// beside a `song.mp3` is only a lost file, so a number must be the file's size, or a time.
std::optional<std::string> layout_with_more_fields(std::string_view name, bool lacks_mode_flags,
                                                   const SizeOfFile& size_of) {
  constexpr size_t kUnixTimeDigits = 10;
  const auto is_digest = [](std::string_view word) {
    return !is_number(word) && is_whole_digest(word);
  };
  if (lacks_mode_flags && name.find_first_of("U^?") == 0 && size_of(std::string(name.substr(1))))
    return "that of shasum -U, -0 or -p, which do not hash the bytes as they are";
  if (const size_t at = name.rfind(" offset ");
      at != std::string_view::npos && size_of(std::string(name.substr(0, at))))
    return "that of md5deep -p, with a line for each piece";
  const std::vector<std::string_view> words = words_of(name);
  for (size_t i = 1;
       i < words.size() && (consists_of(words[i - 1], "0123456789:-") || is_digest(words[i - 1]));
       ++i) {
    const std::optional<u64> size = size_of({words[i].data(), name.data() + name.size()});
    const auto is_field = [&](std::string_view word) {
      return is_number(word) ? parse_count(word) == size || word.size() == kUnixTimeDigits
                             : is_digest(word) || word.find(':') != std::string_view::npos;
    };
    if (size && std::ranges::any_of(std::span(words).first(i), is_field))
      return "a size, a time or several digests before each name";
  }
  for (size_t i = words.size(); i > 1 && is_digest(words[i - 1]); --i) {
    if (size_of({name.data(), words[i - 2].data() + words[i - 2].size()}))
      return "several digests after each name";
  }
  return {};
}

}  // namespace

std::optional<std::string> foreign_layout_of(ManifestReader& reader, const SizeOfFile& size_of) {
  constexpr size_t kLinesMax = 64;
  reader.end_after_first_lines();
  Lines lines;
  Lines doubtful_lines;  // They cannot be read, or only by taking 8 digits for a CRC.
  Lines absent_names;
  while (lines.size() < kLinesMax && !reader.lists_objects()) {
    const std::optional<ManifestReader::Item> item = reader.next();
    if (!item) break;
    lines.push_back(reader.line());
    const auto* record = std::get_if<Record>(&*item);
    const auto* line = std::get_if<FileLine>(record);
    if (record != nullptr ? line == nullptr
                          : !std::get<ManifestReader::BadLine>(*item).path.empty())
      return {};
    const size_t digest_bytes = line != nullptr ? line->digests[0].digest.size : 0;
    if (digest_bytes <= sizeof(u32)) doubtful_lines.push_back(reader.line());
    if (line == nullptr || names_with_length(digest_bytes).empty()) continue;
    if (size_of(line->path)) return {};
    if (!trim(line->path).empty()) absent_names.push_back(line->path);
  }
  if (lines.empty()) return {};
  if (std::optional<std::string> tool = tool_that_wrote(doubtful_lines)) return tool;
  if (absent_names.empty()) return layout_of_unread(lines);
  for (const std::string& name : absent_names) {
    if (std::optional<std::string> layout =
            layout_with_more_fields(name, reader.lacks_mode_flags(), size_of))
      return layout;
  }
  return {};
}

}  // namespace dragon
