// Converts bytes to text and back. Paths are arbitrary bytes, so they are escaped for output.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kernels/word.h"

namespace dragon {

inline std::span<const u8> as_bytes(std::string_view text) {
  return {reinterpret_cast<const u8*>(text.data()), text.size()};
}

inline std::string_view as_text(std::span<const u8> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Writes two characters for each byte, and returns the end.
char* write_hex(std::span<const u8> bytes, char* out);
std::string to_hex(std::span<const u8> bytes);
std::string to_base64(std::span<const u8> bytes);
// Nothing unless the whole text is valid. Hex may be in either case.
std::optional<std::string> from_hex(std::string_view text);
std::optional<std::string> from_base64(std::string_view text);

// ASCII letters only.
std::string to_lower(std::string_view text);

enum class UnicodeForm { composed, decomposed, case_folded };
// Text that is not UTF-8 is returned as it is. The case-folded form is composed too.
std::string in_unicode_form(const std::string& text, UnicodeForm form);

bool is_utf8(std::string_view text);

// Whether `path` starts with `directory` and a slash. The root is the empty string.
inline bool is_beneath(std::string_view path, std::string_view directory) {
  return path.size() > directory.size() && path.starts_with(directory) &&
         path[directory.size()] == '/';
}

// GNU coreutils' escapes: `\\`, `\n` and `\r`. Everything else passes unchanged.
std::string escape_line(std::string_view text);
// Also reads the `\xHH` of escape_controls().
std::optional<std::string> unescape_line(std::string_view text);

// Writes control characters, and bytes that are not UTF-8, as `\n` or `\xHH`.
std::string escape_controls(std::string_view text);

// Quotes text so that a POSIX shell takes it as one word.
std::string shell_word(std::string_view text);
// For a command that a person will copy from a terminal: quoted only if need be, and in the form
// $'...' of bash and zsh if it has control characters.
std::string printable_shell_word(std::string_view text);

// Both, so that the text is safe to print and unescape_line() can read it back.
inline std::string escape_all(std::string_view text) { return escape_controls(escape_line(text)); }

}  // namespace dragon
