// The lines of a text file as people save it: with or without a byte-order mark or a final newline,
// in UTF-8 or UTF-16, with any kind of line end. Failures throw Error. Belongs to one thread.
#pragma once

#include <iconv.h>

#include <memory>
#include <optional>
#include <string>

#include "io/input_file.h"

namespace dragon {

class LineReader {
 public:
  struct Rules {
    size_t line_bytes_max;
    bool null_terminated = false;  // If so, no decoding or trimming is done.
    std::string null_option{};     // The option that sets null_terminated, if any.
  };

  // `-` is standard input.
  LineReader(const std::string& name, Rules rules, const Cancellation& cancellation)
      : LineReader(std::make_shared<InputFile>(name, InputFile::Passes::one), std::move(rules),
                   cancellation) {}
  LineReader(std::shared_ptr<InputFile> file, Rules rules, const Cancellation& cancellation);

  std::optional<std::string> next();

  // In place of next(), for text that is not in lines. Nullopt at the end.
  std::optional<char> peek_character();
  void skip_character() { number_ += text_[used_++] == '\n' ? 1 : 0; }

  // Before anything is read: about the first 64K, decoded.
  std::string_view early_text();
  // Likewise: whether one of the first few hundred lines starts with `text`.
  bool has_early_line(const std::string& text) {
    const std::string_view early = early_text();  // It decides the separator.
    return early.find(separator_ + text) != std::string::npos;
  }
  // Likewise: makes the file seem to end with the last whole line of that text.
  void end_after_early_text();
  // Whether a line in UTF-8 that ends with a newline, or a NUL, could be appended to the file.
  bool is_plain() const { return !converter_ && separator_ != '\r'; }

  const std::string& name() const { return file_->name(); }
  bool is_regular_file() const { return file_->is_regular_file(); }
  // `NAME:LINE`, of the last line read.
  std::string place() const { return name() + ":" + std::to_string(number_); }
  // Whether the last line read had no terminator.
  bool was_unterminated() const { return was_unterminated_; }
  // Text to append to an error message: suggests `null_option` if the line contains a NUL.
  std::string null_option_hint(std::string_view line) const;

 private:
  struct CloseConverter {
    void operator()(void* converter) const { ::iconv_close(converter); }
  };

  void read_more();
  void detect_utf16();
  void decode();

  std::shared_ptr<InputFile> file_;
  Rules rules_;
  char separator_;
  const Cancellation& cancellation_;
  u64 offset_ = 0;
  std::unique_ptr<void, CloseConverter> converter_;
  std::string raw_;
  std::string text_;
  size_t used_ = 0;
  bool has_ended_ = false;
  bool was_unterminated_ = false;
  u64 number_ = 0;
};

}  // namespace dragon
