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

  // Before the first line is read: whether one of the first few hundred starts with `text`.
  bool has_early_line(const std::string& text);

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
