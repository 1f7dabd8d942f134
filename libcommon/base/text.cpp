#include "base/text.h"

#include <openssl/evp.h>
#include <utf8proc.h>

#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <vector>

namespace dragon {
namespace {

// The length of the UTF-8 sequence that starts `text`, or 0 if it is invalid.
size_t sequence_length(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto length = ::utf8proc_iterate(as_bytes(text).data(), std::ssize(text), &code);
  return length < 0 ? 0 : static_cast<size_t>(length);
}

bool is_control(std::span<const u8> sequence) {
  return sequence[0] < 0x20 || sequence[0] == 0x7f || (sequence[0] == 0xc2 && sequence[1] < 0xa0);
}

}  // namespace

// A listing of small chunks is mostly hex, so eight bytes are converted at once, in a vector.
char* write_hex(std::span<const u8> bytes, char* out) {
  static_assert(std::endian::native == std::endian::little);
  using Bytes = u8 __attribute__((vector_size(8)));
  using DigitPairs = u16 __attribute__((vector_size(16)));
  for (; bytes.size() >= sizeof(Bytes); bytes = bytes.subspan(sizeof(Bytes))) {
    Bytes some;
    std::memcpy(&some, bytes.data(), sizeof some);
    const DigitPairs wide = __builtin_convertvector(some, DigitPairs);
    const DigitPairs values = wide >> 4 | (wide & 0xf) << 8;
    const DigitPairs are_letters = (values + 0x0606) >> 4 & 0x0101;
    const DigitPairs text = values + 0x0101 * '0' + are_letters * ('a' - '0' - 10);
    std::memcpy(out, &text, sizeof text);
    out += sizeof text;
  }
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const u8 byte : bytes) {
    *out++ = kDigits[byte / 16];
    *out++ = kDigits[byte % 16];
  }
  return out;
}

std::string to_hex(std::span<const u8> bytes) {
  std::string text(2 * bytes.size(), '\0');
  write_hex(bytes, text.data());
  return text;
}

std::string to_base64(std::span<const u8> bytes) {
  std::string text(4 * divide_up<size_t>(bytes.size(), 3) + 1, '\0');
  EVP_EncodeBlock(reinterpret_cast<u8*>(text.data()), bytes.data(), static_cast<int>(bytes.size()));
  text.pop_back();
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  // Comparisons would be mispredicted for every other digit of a digest. -1 is for any other byte.
  static constexpr auto kValues = [] {
    std::array<int, 256> values{};
    values.fill(-1);
    for (int i = 0; i < 10; ++i) values['0' + i] = i;
    for (int i = 0; i < 6; ++i) values['a' + i] = values['A' + i] = 10 + i;
    return values;
  }();
  const auto value_of = [](char c) { return kValues[static_cast<u8>(c)]; };
  if (text.size() % 2 != 0) return {};
  std::string bytes(text.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    const int high = value_of(text[2 * i]);
    const int low = value_of(text[2 * i + 1]);
    if (high < 0 || low < 0) return {};
    bytes[i] = static_cast<char>(high << 4 | low);
  }
  return bytes;
}

// EVP_DecodeBlock() accepts some invalid input, so require the result to encode to the same text.
std::optional<std::string> from_base64(std::string_view text) {
  std::vector<u8> bytes(text.size() + 1);
  const int size =
      ::EVP_DecodeBlock(bytes.data(), as_bytes(text).data(), static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (size < padding) return {};
  bytes.resize(static_cast<size_t>(size - padding));
  return to_base64(bytes) == text ? std::optional(std::string(as_text(bytes))) : std::nullopt;
}

std::optional<std::string> unescape_line(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      plain += text[at];
      continue;
    }
    const std::string_view rest = text.substr(++at);
    const std::optional<std::string> byte =
        rest.size() >= 3 && rest[0] == 'x' ? from_hex(rest.substr(1, 2)) : std::nullopt;
    const size_t known =
        rest.empty() ? std::string_view::npos : std::string_view("\\nr").find(rest[0]);
    if (!byte && known == std::string_view::npos) return {};
    plain += byte ? byte->front() : "\\\n\r"[known];
    at += byte ? 2 : 0;
  }
  return plain;
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string in_unicode_form(const std::string& text, UnicodeForm form) {
  const int options = UTF8PROC_STABLE |
                      (form == UnicodeForm::decomposed ? UTF8PROC_DECOMPOSE : UTF8PROC_COMPOSE) |
                      (form == UnicodeForm::case_folded ? UTF8PROC_CASEFOLD : 0);
  u8* result = nullptr;
  const auto size = ::utf8proc_map(as_bytes(text).data(), std::ssize(text), &result,
                                   static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<u8, decltype(&std::free)> owner(result, std::free);
  return size < 0 ? text : std::string(result, result + size);
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = sequence_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string escape_line(std::string_view text) {
  std::string escaped;
  escaped.reserve(text.size());
  for (const char c : text) {
    if (c == '\\' || c == '\n' || c == '\r') escaped += '\\';
    escaped += c == '\n' ? 'n' : c == '\r' ? 'r' : c;
  }
  return escaped;
}

std::string escape_controls(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    size_t length = sequence_length(text);
    if (length != 0 && !is_control(as_bytes(text))) {
      escaped += text.substr(0, length);
    } else {
      length = 1;
      escaped += text[0] == '\n' ? "\\n" : "\\x" + to_hex(as_bytes(text).first(1));
    }
    text.remove_prefix(length);
  }
  return escaped;
}

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

std::string printable_shell_word(std::string_view text) {
  const auto is_plain = [](u8 c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  if (escape_controls(text) == text) return shell_word(text);
  std::string word = "$'";
  for (const char c : escape_all(text)) word += c == '\'' ? "\\'" : std::string(1, c);
  return word + "'";
}

}  // namespace dragon
