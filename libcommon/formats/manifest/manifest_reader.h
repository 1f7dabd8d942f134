// Reads the records of one manifest, chunk listing or object listing, in any format, PGP-signed or
// not. Belongs to one thread.
#pragma once

#include "formats/manifest/object_listing.h"

namespace dragon {

class ManifestReader {
 public:
  struct BadLine {
    bool is_damage;  // Else it is only text that was skipped, such as a title.
    std::string text;
    // Set if the line is sound, but says of this file only what DRAGON cannot check.
    std::string path{};
  };
  using Item = std::variant<Record, BadLine>;

  // Throws Error if it cannot be opened or read.
  ManifestReader(const std::string& name, bool null_terminated, const Cancellation& cancellation)
      : ManifestReader(std::make_shared<InputFile>(name, InputFile::Passes::one), null_terminated,
                       cancellation) {}
  ManifestReader(std::shared_ptr<InputFile> file, bool null_terminated,
                 const Cancellation& cancellation);

  ManifestReader(const ManifestReader&) = delete;
  ManifestReader& operator=(const ManifestReader&) = delete;

  // A ListedFile confirms that the chunks before it are that file's, in order and complete. After a
  // BadLine, the caller must discard the unconfirmed chunks.
  std::optional<Item> next();
  // For a look at its start, which must not wait for a pipe or fill $TMPDIR. Call it before next().
  void end_after_first_lines() { lines_.end_after_early_text(); }

  const std::string& name() const { return lines_.name(); }
  // `NAME:LINE`, of the last item.
  std::string place() const { return lines_.place(); }
  // The text of the last item, and whether it is in a format that DRAGON reads and does not write.
  const std::string& line() const { return line_; }
  bool is_foreign() const { return is_sfv_ || hashdeep_columns_ || objects_ || is_sidecar_; }
  bool lists_objects() const { return objects_.has_value(); }
  // Whether it is only a digest, of the file that has its name without the extension.
  bool is_sidecar() const { return is_sidecar_; }
  // Whether its first GNU line had no mode flag, so that none is taken from the names.
  bool lacks_mode_flags() const { return mode_flag_ == ModeFlag::never; }
  // Whether plain lines can be appended without spoiling its encoding or its signature.
  bool is_plain() const { return lines_.is_plain() && pgp_state_ == PgpState::none; }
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
  std::optional<FileLine> parse_usual(const std::string& line);
  std::optional<FileLine> parse_sidecar(const std::string& line);
  std::optional<Item> next_object();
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
  bool has_items_ = false;
  bool is_sidecar_ = false;
  std::optional<ModeFlag> mode_flag_;  // From the first GNU line.
  std::optional<ObjectListing> objects_;
  std::optional<std::vector<std::string>> hashdeep_columns_;
  std::optional<Listing> listing_;
};

}  // namespace dragon
