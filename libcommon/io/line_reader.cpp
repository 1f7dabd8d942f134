#include "io/line_reader.h"

#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/limits.h"
#include "base/units.h"

namespace dragon {
namespace {

constexpr size_t kReadBytes = 64 * kKiB;

}  // namespace

LineReader::LineReader(std::shared_ptr<InputFile> file, Rules rules,
                       const Cancellation& cancellation)
    : file_(std::move(file)),
      rules_(std::move(rules)),
      separator_(rules_.null_terminated ? '\0' : '\n'),
      cancellation_(cancellation) {}

std::optional<std::string> LineReader::next() {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  ++number_;
  size_t end = 0;
  while (true) {
    end = text_.find(separator_, used_);
    const std::string_view so_far = std::string_view(text_).substr(used_, end - used_);
    if (so_far.size() > rules_.line_bytes_max) {
      throw StreamError(place(), "the line is longer than " + format_size(rules_.line_bytes_max) +
                                     null_option_hint(so_far));
    }
    if (end != std::string::npos || has_ended_) break;
    read_more();
  }
  if (used_ == text_.size()) return {};
  was_unterminated_ = end == std::string::npos;
  std::string line = text_.substr(used_, end - used_);
  used_ = was_unterminated_ ? text_.size() : end + 1;
  if (separator_ == '\0') return line;
  // Concatenated files may have a byte-order mark on any line.
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

std::string LineReader::null_option_hint(std::string_view line) const {
  return rules_.null_option.empty() || line.find('\0') == std::string_view::npos
             ? ""
             : "; if NULs end the lines, add " + rules_.null_option;
}

std::optional<char> LineReader::peek_character() {
  number_ = std::max<u64>(number_, 1);
  while (used_ == text_.size() && !has_ended_) read_more();
  return used_ < text_.size() ? std::optional(text_[used_]) : std::nullopt;
}

std::string_view LineReader::early_text() {
  if (offset_ == 0) read_more();
  return text_;
}

void LineReader::end_after_early_text() {
  early_text();
  if (offset_ == kReadBytes) text_.erase(text_.rfind(separator_) + 1);
  has_ended_ = true;
}

void LineReader::read_more() {
  std::array<u8, kReadBytes> more;
  const size_t got = file_->read(offset_, more, cancellation_);
  const bool is_start = offset_ == 0 && separator_ != '\0';
  offset_ += got;
  has_ended_ = got == 0;
  raw_.append(reinterpret_cast<const char*>(more.data()), got);
  text_.erase(0, std::exchange(used_, 0));
  if (is_start) detect_utf16();
  decode();
  if (is_start && text_.find('\n') == std::string::npos && text_.find('\r') != std::string::npos)
    separator_ = '\r';
}

void LineReader::detect_utf16() {
  if (raw_.size() < 4) return;
  const bool is_little =
      raw_.starts_with("\xff\xfe") || (raw_[0] != 0 && raw_[1] == 0 && raw_[3] == 0);
  const bool is_big =
      raw_.starts_with("\xfe\xff") || (raw_[0] == 0 && raw_[1] != 0 && raw_[2] == 0);
  if (!is_little && !is_big) return;
  iconv_t converter = ::iconv_open("UTF-8", is_little ? "UTF-16LE" : "UTF-16BE");
  if (reinterpret_cast<intptr_t>(converter) == -1) throw SystemError(name() + ": UTF-16", errno);
  converter_.reset(converter);
}

void LineReader::decode() {
  if (!converter_) {
    text_ += raw_;
    return raw_.clear();
  }
  std::string decoded(2 * raw_.size(), '\0');
  char* from = raw_.data();
  char* to = decoded.data();
  size_t from_left = raw_.size();
  size_t to_left = decoded.size();
  const bool failed =
      ::iconv(converter_.get(), &from, &from_left, &to, &to_left) == static_cast<size_t>(-1);
  // A character may be split between two reads.
  if (failed && (errno != EINVAL || has_ended_))
    throw StreamError(name(), "its UTF-16 is damaged or cut short");
  text_.append(decoded.data(), to);
  raw_.erase(0, raw_.size() - from_left);
}

}  // namespace dragon
