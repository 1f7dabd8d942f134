// Reads the records of one manifest or chunk listing, in any format, PGP-signed or not. Belongs to
// one thread.
#pragma once

#include "formats/manifest/line_formats.h"
#include "io/line_reader.h"

namespace dragon {

class ManifestReader {
 public:
  struct BadLine {
    bool is_damage;  // Else it is only text that was skipped, such as a title.
    std::string text;
  };
  using Item = std::variant<Record, BadLine>;

  // Throws Error if it cannot be opened or read.
  ManifestReader(const std::string& name, bool null_terminated, const Cancellation& cancellation)
      : ManifestReader(std::make_shared<InputFile>(name, InputFile::Passes::one), null_terminated,
                       cancellation) {}
  ManifestReader(std::shared_ptr<InputFile> file, bool null_terminated,
                 const Cancellation& cancellation);

  // A ListedFile confirms that the chunks before it are that file's, in order and complete. After a
  // BadLine, the caller must discard the unconfirmed chunks.
  std::optional<Item> next();

  const std::string& name() const { return lines_.name(); }
  // `NAME:LINE`, of the last item.
  std::string place() const { return lines_.place(); }
  // The text of the last item, and whether it is in a format that DRAGON reads and does not write.
  const std::string& line() const { return line_; }
  bool is_foreign() const { return is_sfv_ || hashdeep_columns_; }
  bool was_unterminated() const { return lines_.was_unterminated(); }

 private:
  enum class PgpState { none, heading, signed_text, signature, outside };

  struct Listing {
    DigestSpec spec;
    u64 files = 0;
    std::string path{};
    u64 position = 0;
  };

  std::optional<std::string> next_line();
  const std::optional<std::string>& peek();
  std::optional<Item> strip_pgp_armor(std::string& line);
  std::optional<Item> read(const std::string& line);
  std::optional<Item> read_heading(const std::string& line);
  Item validate_listing_record(Record record);
  std::optional<Item> finish();

  LineReader lines_;
  bool is_raw_;
  std::string line_;
  std::optional<std::optional<std::string>> peeked_;
  PgpState pgp_state_ = PgpState::none;
  bool is_sfv_;
  bool has_records_ = false;
  std::optional<std::vector<std::string>> hashdeep_columns_;
  std::optional<Listing> listing_;
};

}  // namespace dragon
