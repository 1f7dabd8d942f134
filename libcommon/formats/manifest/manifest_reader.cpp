#include "formats/manifest/manifest_reader.h"

#include <utility>

#include "base/limits.h"
#include "base/text.h"
#include "formats/manifest/bad_lines.h"
#include "formats/manifest/manifest_name.h"

namespace dragon {
namespace {

using BadLine = ManifestReader::BadLine;

constexpr std::string_view kSignedMessage = "-----BEGIN PGP SIGNED MESSAGE-----";

bool is_blank(std::string_view line) {
  return line.find_first_not_of(" \t") == std::string_view::npos;
}

BadLine damage(std::string text) { return {true, std::move(text)}; }

// The name in an SFV line may start with a date, which makes it a GNU line with a CRC too.
bool looks_like_sfv(std::string_view line) {
  const std::optional<FileLine> gnu = parse_gnu_line(line, false);
  return parse_sfv_line(line) && !parse_bsd_line(line, false) &&
         (!gnu || (gnu->digests[0].digest.size == sizeof(u32) && !has_mode_flag(line)));
}

}  // namespace

ManifestReader::ManifestReader(std::shared_ptr<InputFile> file, bool null_terminated,
                               const Cancellation& cancellation)
    : lines_(std::move(file), {limits::kLineBytesMax, null_terminated, "-z"}, cancellation),
      is_raw_(null_terminated),
      is_sfv_(to_lower(name()).ends_with(".sfv")) {
  if (lines_.has_early_line(std::string(kSignedMessage))) pgp_state_ = PgpState::outside;
  if (ObjectListing::is_one(lines_.early_text())) objects_.emplace(lines_);
}

std::optional<ManifestReader::Item> ManifestReader::next() {
  if (objects_) return next_object();
  while (std::optional<std::string> line = next_line()) {
    std::optional<Item> item = strip_pgp_armor(*line);
    if (!item && !is_blank(*line)) item = read(*line);
    if (!item) continue;
    has_records_ |= std::holds_alternative<Record>(*item);
    has_items_ = true;
    line_ = std::move(*line);
    return item;
  }
  return finish();
}

std::optional<ManifestReader::Item> ManifestReader::next_object() {
  std::optional<ObjectListing::Item> item = objects_.value().next();
  if (!item) return {};
  if (auto* line = std::get_if<FileLine>(&*item)) return Record(std::move(*line));
  return damage(std::get<ObjectListing::Flaw>(*item).text);
}

std::optional<std::string> ManifestReader::next_line() {
  return peeked_ ? *std::exchange(peeked_, {}) : lines_.next();
}

// The next line that is not blank.
const std::optional<std::string>& ManifestReader::peek() {
  while (!peeked_ || (*peeked_ && is_blank(**peeked_))) peeked_ = lines_.next();
  return *peeked_;
}

// Clears `line` if it is PGP armour or outside the signed text, where anyone can add lines.
std::optional<ManifestReader::Item> ManifestReader::strip_pgp_armor(std::string& line) {
  const PgpState before = pgp_state_;
  if (line.starts_with(kSignedMessage) &&
      (before == PgpState::none || before == PgpState::outside)) {
    pgp_state_ = PgpState::heading;
  } else if (before == PgpState::heading && is_blank(line)) {
    pgp_state_ = PgpState::signed_text;
  } else if (before == PgpState::signed_text && line.starts_with("-----BEGIN PGP SIGNATURE-----")) {
    pgp_state_ = PgpState::signature;
  } else if (before == PgpState::signature && line.starts_with("-----END PGP SIGNATURE-----")) {
    pgp_state_ = PgpState::outside;
  }
  if (before == pgp_state_ && before == PgpState::signed_text && line.starts_with("- "))
    line.erase(0, 2);
  if (before == pgp_state_ && (before == PgpState::none || before == PgpState::signed_text))
    return {};

  const bool is_outside = before == pgp_state_ && before == PgpState::outside && !is_blank(line);
  line.clear();
  if (is_outside) return BadLine{false, "it is outside the signed part"};
  if (before == PgpState::none && has_records_)
    return damage("checksums that are not signed come before this");
  return {};
}

std::optional<ManifestReader::Item> ManifestReader::read(const std::string& line) {
  if (line.starts_with('{')) {
    std::optional<Record> record = parse_json_line(line);
    return record ? validate_listing_record(std::move(*record))
                  : damage("the JSON is damaged, or names no digest");
  }
  if (listing_ || line.starts_with("#dragon-chunks") || line.starts_with("#file ok ")) {
    if (std::optional<Record> record = parse_listing_line(line, is_raw_))
      return validate_listing_record(std::move(*record));
    if (line.starts_with("# ")) return {};
    return damage(listing_ ? "the line of the chunk listing is damaged"
                           : "the chunk listing is damaged, or from a newer DRAGON");
  }
  // A name in an SFV file may start with `#`.
  if (line.starts_with("%%%%") || line.starts_with(';') ||
      (line.starts_with('#') && !(is_sfv_ && parse_sfv_line(line))))
    return read_heading(line);

  // These two are the headings of the BSDs' distinfo files.
  if (line.starts_with("TIMESTAMP = ") || line.starts_with("$NetBSD")) return {};
  if (std::optional<FileLine> sidecar = parse_sidecar(line)) return Record(std::move(*sidecar));

  std::optional<FileLine> parsed = hashdeep_columns_ ? parse_hashdeep_line(line, *hashdeep_columns_)
                                   : is_sfv_         ? parse_sfv_line(line)
                                                     : std::nullopt;
  if (!parsed && !hashdeep_columns_) parsed = parse_usual(line);
  // A title may start or end with an 8-digit date, which parses as a CRC. The next line decides.
  if (!has_records_ && !hashdeep_columns_ && !is_sfv_) {
    if (looks_like_sfv(line)) {
      const std::optional<std::string>& next = peek();
      is_sfv_ = !next || next->starts_with(';') || looks_like_sfv(*next);
      if (is_sfv_) parsed = parse_sfv_line(line);
    }
    if (!is_sfv_ && parsed && parsed->digests[0].digest.size == sizeof(u32) &&
        !looks_like_checksum(line) && peek()) {
      const std::optional<FileLine> next = parse_usual(*peek());
      if (next && next->digests[0].digest.size != sizeof(u32)) parsed.reset();
    }
  }
  const auto is_unknown = [](const ListedDigest& listed) {
    return !listed.name.empty() && !spec_named(listed.name);
  };
  if (const std::optional<FileLine> unusable = !parsed || is_unknown(parsed->digests[0])
                                                   ? parse_unusable_line(line, is_raw_)
                                                   : std::nullopt) {
    const std::string& tag = unusable->digests[0].name;
    return BadLine{true,
                   tag == "size" ? "the file has a size, but no digest"
                                 : "the algorithm " + tag + " is not known here",
                   unusable->path};
  }
  if (parsed) return Record(std::move(*parsed));

  const bool must_be_one =
      hashdeep_columns_ || (has_records_ && (is_sfv_ || lines_.was_unterminated()));
  if (const size_t end = line.find('\0');
      end != std::string::npos && line[end + 1] != '\0' && parse_usual(line.substr(0, end)))
    return damage("the line has a NUL in it; if NULs end the lines, add -z");
  if (lacks_only_digest(line, has_records_)) return damage("the line names a file, but no digest");
  if (must_be_one || looks_like_checksum(line))
    return damage("the checksum line is damaged or cut short");
  return BadLine{false, "it is not a checksum"};
}

// As in GNU's tools, the first GNU line decides whether there are mode flags. A title can start
// with a date, which would pass for a CRC, so a digest as short as that decides nothing.
std::optional<FileLine> ManifestReader::parse_usual(const std::string& line) {
  std::optional<FileLine> parsed =
      parse_gnu_line(line, is_raw_, mode_flag_.value_or(ModeFlag::possible));
  if (!parsed) return parse_bsd_line(line, is_raw_);
  if (mode_flag_ == ModeFlag::possible && !has_mode_flag(line) &&
      (parsed->path == " " || parsed->path == "*"))
    return {};
  if (!mode_flag_ && parsed->digests[0].digest.size > sizeof(u32))
    mode_flag_ = has_mode_flag(line) ? ModeFlag::possible : ModeFlag::never;
  return parsed;
}

std::optional<FileLine> ManifestReader::parse_sidecar(const std::string& line) {
  const std::optional<Digest> digest = has_items_ ? std::nullopt : parse_digest(trim(line));
  const std::optional<std::string> path = digest ? file_beside(name()) : std::nullopt;
  if (!digest || !path || peek()) return {};
  is_sidecar_ = true;
  return FileLine{*path, {{*digest, ""}}};
}

std::optional<ManifestReader::Item> ManifestReader::read_heading(const std::string& line) {
  constexpr std::string_view kColumns = "%%%% size,";
  if (looks_like_damaged_comment(line)) return damage("the checksum line is damaged");
  if (!line.starts_with(kColumns)) return {};
  hashdeep_columns_.emplace();
  for (size_t start = kColumns.size(), comma = 0;
       (comma = line.find(',', start)) != std::string::npos; start = comma + 1)
    hashdeep_columns_->push_back(line.substr(start, comma - start));
  return {};
}

ManifestReader::Item ManifestReader::validate_listing_record(Record record) {
  if (std::holds_alternative<FileLine>(record)) return record;
  if (const auto* start = std::get_if<ListingStart>(&record)) {
    if (!listing_) {
      listing_ = {start->spec};
      return record;
    }
    listing_.reset();
    return damage("a chunk listing begins here, and the last has no end");
  }
  if (!listing_) return damage("the line belongs to no chunk listing");

  Listing& listing = *listing_;
  bool fits = true;
  if (const auto* chunk = std::get_if<ChunkLine>(&record)) {
    fits = chunk->offset == listing.position &&
           (chunk->offset == 0 || chunk->path == listing.path) && chunk->length != 0 &&
           chunk->length <= listing.spec.piece_bytes(0) &&
           chunk->digest.size == listing.spec.info().digest_bytes;
    if (chunk->offset == 0) listing.path = chunk->path;
    listing.position += fits ? chunk->length : 0;
  } else if (const auto* file = std::get_if<ListedFile>(&record)) {
    ++listing.files;
    const u64 position = std::exchange(listing.position, 0);
    fits =
        (position == 0 || file->path == listing.path) && (!file->is_ok || file->size == position);
  } else {
    fits = listing.position == 0 && std::get<ListingEnd>(record).count == listing.files;
    listing_.reset();
  }
  return fits ? Item(std::move(record))
              : damage("the chunk listing does not add up: a line is missing or damaged");
}

std::optional<ManifestReader::Item> ManifestReader::finish() {
  if (std::exchange(listing_, {}))
    return damage("the chunk listing has no end, so it is incomplete");
  const PgpState pgp_state = std::exchange(pgp_state_, PgpState::none);
  if (pgp_state != PgpState::none && pgp_state != PgpState::outside)
    return damage("the signed message is cut short");
  return {};
}

}  // namespace dragon
