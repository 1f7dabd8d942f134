#include "formats/manifest/foreign_layout.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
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
  const char separator = line.find(',') != std::string_view::npos ? ',' : ' ';
  return fmt::format("{}{}", separator == ',' ? "CSV with " : "", fmt::join(kinds, " "));
}

// For a list none of whose first lines can be read.
std::optional<std::string> layout_of_unread(const Lines& lines) {
  const std::string_view first = trim(lines.front());
  if (first == "[" || first == "{" || first.starts_with("[{")) return "JSON of another kind";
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

// For a name that does not exist: what else its line has, if the rest does.
std::optional<std::string> layout_with_more_fields(
    std::string_view name, const std::function<bool(const std::string&)>& exists) {
  const auto is_field = [](std::string_view word) {
    return consists_of(word, "0123456789:-") || is_whole_digest(word);
  };
  if (name.find_first_of("U^?") == 0 && exists(std::string(name.substr(1))))
    return "that of shasum -U, -0 or -p, which do not hash the bytes as they are";
  if (const size_t at = name.rfind(" offset ");
      at != std::string_view::npos && exists(std::string(name.substr(0, at))))
    return "that of md5deep -p, with a line for each piece";
  const std::vector<std::string_view> words = words_of(name);
  for (size_t i = 0; i + 1 < words.size() && is_field(words[i]); ++i) {
    if (exists(std::string(words[i + 1].data(), name.data() + name.size())))
      return "a size, a time or several digests before each name";
  }
  for (size_t i = words.size(); i > 1 && is_whole_digest(words[i - 1]); --i) {
    if (exists(std::string(name.data(), words[i - 2].data() + words[i - 2].size())))
      return "several digests after each name";
  }
  return {};
}

}  // namespace

std::optional<std::string> foreign_layout_of(
    ManifestReader& reader, const std::function<bool(const std::string&)>& exists) {
  constexpr size_t kLinesMax = 64;
  reader.end_after_first_lines();
  Lines lines;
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
    if (line == nullptr || names_with_length(line->digests[0].digest.size).empty()) continue;
    if (exists(line->path)) return {};
    absent_names.push_back(line->path);
  }
  if (lines.empty()) return {};
  if (std::optional<std::string> tool = tool_that_wrote(lines)) return tool;
  if (absent_names.empty()) return layout_of_unread(lines);
  for (const std::string& name : absent_names) {
    if (std::optional<std::string> layout = layout_with_more_fields(name, exists)) return layout;
  }
  return {};
}

}  // namespace dragon
