#include "formats/manifest/bad_lines.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/manifest/line_formats.h"

namespace dragon {
namespace {

constexpr size_t npos = std::string_view::npos;

bool is_hex(char c) { return std::isxdigit(static_cast<u8>(c)) != 0; }
bool has_blank(std::string_view text) { return text.find_first_of(kBlanks) != npos; }

bool has_letter_or_digit(std::string_view text) {
  return std::ranges::any_of(text, [](u8 c) { return std::isalnum(c) != 0 || c >= 0x80; });
}

std::string_view first_word(std::string_view line) {
  line = trim(line);
  return line.substr(0, line.find_first_of(kBlanks));
}

// What stands between the digest and the name in a GNU line.
bool starts_with_separator(std::string_view text) {
  return text.starts_with("  ") || text.starts_with(" *") || text.starts_with('\t');
}

bool is_placeholder(std::string_view word) {
  constexpr std::array<std::string_view, 12> kWords{
      "error",   "err",  "failed", "missing", "unsupported", "unreadable",
      "unknown", "null", "none",   "nil",     "undefined",   "n/a"};
  word.remove_prefix(std::min(word.size(), word.find_first_not_of("([<")));
  word = word.substr(0, word.find_last_not_of(":)]>") + 1);
  return std::ranges::count(kWords, to_lower(word)) != 0;
}

// Whether the name starts in the column where it would after a hex digest, with only filler before
// it. One word counts as filler only after checksum lines: earlier it may be a table heading.
bool has_empty_column(std::string_view line, bool follows_checksums) {
  constexpr std::array<size_t, 6> kWidths{32, 40, 56, 64, 96, 128};
  return std::ranges::any_of(kWidths, [&](size_t width) {
    if (line.size() <= width + 2 || line[width] != ' ' || line[width + 2] == ' ') return false;
    const std::string_view column = trim(line.substr(0, width));
    const bool is_filler = column.find_first_not_of("-?xX") == npos;
    return starts_with_separator(line.substr(width)) && has_letter_or_digit(line.substr(width)) &&
           (is_filler || (follows_checksums && !has_blank(column)));
  });
}

bool is_like_path(std::string_view text) {
  constexpr size_t kExtensionBytesMax = 5;
  const std::string_view extension = text.substr(text.rfind('.') + 1);
  const bool has_extension = extension != text && extension.size() <= kExtensionBytesMax &&
                             !has_blank(extension) &&
                             std::ranges::any_of(extension, [](u8 c) { return std::isalpha(c); });
  return (has_extension || text.find('/') != npos) && text.find("://") == npos;
}

// As from `echo "$digest  $name"` with nothing in $digest. It could also be an indented title, so
// two of these must hold: it is one word, it is like a path, and checksums have come before it.
bool has_empty_digest(std::string_view line, bool follows_checksums) {
  if (!starts_with_separator(line) || !has_letter_or_digit(line)) return false;
  const std::string_view name = trim(line.substr(line.starts_with(" *") ? 2 : 0));
  return follows_checksums ? is_like_path(name) || !has_blank(name)
                           : is_like_path(name) && !has_blank(name);
}

// As from `sha256sum * >SUMS 2>&1`. "Is a directory" is harmless: no file went unhashed.
bool is_error_message(std::string_view line) {
  constexpr std::array<std::string_view, 14> kPrograms{
      "md5sum:",    "sha1sum:", "sha224sum:",   "sha256sum:",   "sha384sum:",
      "sha512sum:", "shasum:",  "b2sum:",       "b3sum:",       "cksum:",
      "xxhsum:",    "rhash:",   "dragon-hash:", "dragon-split:"};
  const std::string_view program = first_word(line);
  return std::ranges::count(kPrograms, program.substr(program.rfind('/') + 1)) != 0 &&
         line.find(": ", program.size()) != npos && line.find("Is a directory") == npos;
}

}  // namespace

bool looks_like_checksum(std::string_view line) {
  constexpr size_t kShortDigits = 8;
  constexpr size_t kLongDigits = 16;
  const auto is_like_digest = [](std::string_view word) {
    const auto hex = static_cast<size_t>(std::ranges::count_if(word, is_hex));
    return word.size() >= kShortDigits - 1 && 4 * hex >= 3 * word.size() &&
           word.find_first_of("0123456789") != npos;
  };
  line = trim(line);
  const std::string_view first = first_word(line);
  const std::string_view last = line.substr(line.find_last_of(kBlanks) + 1);
  const std::string_view after_first = line.substr(first.size());
  const bool has_gnu_shape = first.size() >= kShortDigits &&
                             (after_first.starts_with("  ") || after_first.starts_with(" *")) &&
                             first.find_first_of("0123456789+/") != npos;
  const std::string_view tag = trim(line.substr(0, line.find('(')));
  const bool has_bsd_shape =
      tag.size() != line.size() &&
      (spec_named(usual_digest_name(tag)) ? line.find(") ") == npos || line.find('=') != npos
                                          : line.find(") = ") != npos);
  // A date is digits alone, and a title may well start or end with one.
  const auto is_date = [](std::string_view word) {
    return word.find_first_not_of("0123456789-") == npos && word.size() <= 10;
  };
  return line.starts_with('{') || line.starts_with('\\') || line.find('\0') != npos ||
         line.find("\"path\"") != npos ||
         std::search_n(line.begin(), line.end(), kLongDigits, true,
                       [](char c, bool) { return is_hex(c); }) != line.end() ||
         has_gnu_shape || has_bsd_shape || (is_like_digest(first) && !is_date(first)) ||
         (is_like_digest(last) && last.size() <= kShortDigits + 1 && !is_date(last));
}

bool looks_like_damaged_comment(std::string_view line) {
  const std::string_view word = line.substr(1, line.find(' ') - 1);
  return word.size() % 8 == 7 && word.size() + 1 < line.size() && std::ranges::all_of(word, is_hex);
}

bool lacks_only_digest(std::string_view line, bool follows_checksums) {
  const std::string_view text = trim(line);
  const std::string_view first = first_word(text);
  const std::string_view rest = text.substr(first.size());
  const auto has_lower_case = [](std::string_view part) {
    return std::ranges::any_of(part, [](u8 c) { return std::islower(c); });
  };
  // `ERROR a.iso` is no title, but `Missing files` and `MISSING FILES` may be.
  const bool stands_out =
      starts_with_separator(rest) || (!has_lower_case(first) && has_lower_case(rest));
  return (is_placeholder(first) && stands_out) || has_empty_column(line, follows_checksums) ||
         has_empty_digest(line, follows_checksums) || text.ends_with(") =") ||
         text.ends_with(")=") || is_error_message(line);
}

std::string_view possible_name_in(std::string_view line) {
  line = trim(line);
  const std::string_view first = first_word(line);
  const std::string_view last = line.substr(line.find_last_of(kBlanks) + 1);
  if (first == line) return line;
  if (is_placeholder(last)) return trim(line.substr(0, line.size() - last.size()));
  const std::string_view rest = line.substr(first.size());
  if (!is_placeholder(first) && !starts_with_separator(rest)) return line;
  return trim(rest.substr(rest.starts_with(" *") ? 2 : 0));
}

}  // namespace dragon
