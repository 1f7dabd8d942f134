// Parsers for the lines of manifests and chunk listings. No I/O. Each returns nullopt unless the
// whole line is in its format.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "model/recipe.h"
#include "model/result_sink.h"

namespace dragon {

// A digest that a manifest gives for a file.
struct ListedDigest {
  Digest digest;
  std::string name;  // Of its algorithm, as -a takes it. Empty if the line does not say.
};

struct FileLine {
  std::string path;
  std::vector<ListedDigest> digests;
};

struct ListingStart {
  DigestSpec spec;
};
struct ChunkLine {
  std::string path;
  u64 offset;
  u64 length;
  Digest digest;
};
struct ListedFile {
  std::string path;
  bool is_ok;
  u64 size;
  std::string link_id;  // Empty unless it has several hard links.
};
struct ListingEnd {
  u64 count;
};
using Record = std::variant<FileLine, ListingStart, ChunkLine, ListedFile, ListingEnd>;

constexpr std::string_view kBlanks = " \t";

// Without the blanks at its ends.
std::string_view trim(std::string_view text);

// Hex in either case, or base64, perhaps with S3's count of parts and its quotes.
std::optional<Digest> parse_digest(std::string_view text);

// A GNU line has a blank after its digest, and then a space or `*` as a mode flag. The lines of
// BSD's `md5 -r` have no flag, and their names may start with either character.
enum class ModeFlag : bool { never, possible };
bool has_mode_flag(std::string_view gnu_line);

// With `is_raw`, lines end in NUL and have no escapes.
std::optional<FileLine> parse_gnu_line(std::string_view line, bool is_raw,
                                       ModeFlag flag = ModeFlag::possible);
std::optional<FileLine> parse_bsd_line(std::string_view line, bool is_raw);
// A BSD line that gives a size, or a digest in a well-known algorithm that DRAGON lacks. The digest
// is left empty.
std::optional<FileLine> parse_unusable_line(std::string_view line, bool is_raw);
std::optional<FileLine> parse_sfv_line(std::string_view line);
// `columns` are those between the size and the name in the file's heading.
std::optional<FileLine> parse_hashdeep_line(std::string_view line,
                                            const std::vector<std::string>& columns);
std::optional<Record> parse_json_line(std::string_view line);
std::optional<Record> parse_listing_line(std::string_view line, bool is_raw);

}  // namespace dragon
