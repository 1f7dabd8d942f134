// Reads the JSON of `aws s3api list-objects-v2` or of `rclone lsjson --hash`, an object at a time.
// Belongs to one thread.
#pragma once

#include "formats/manifest/line_formats.h"
#include "io/line_reader.h"

namespace dragon {

class ObjectListing {
 public:
  // An object that cannot be checked, or a flaw of the whole listing.
  struct Flaw {
    std::string text;
  };
  using Item = std::variant<FileLine, Flaw>;

  // Judges by the start of a file's text.
  static bool is_one(std::string_view early_text);

  explicit ObjectListing(LineReader& text) : text_(text) {}

  // Skips folder markers. Throws Error if the text cannot be read.
  std::optional<Item> next();

 private:
  enum class Place : u8 { outside, among_members, among_objects, ended };
  struct Malformed {};
  struct TooLong {};

  std::optional<Item> take_step();
  std::optional<Item> take_member();
  std::optional<char> skip_separators();
  void expect(char wanted);
  std::string take_value();

  LineReader& text_;
  Place place_ = Place::outside;
  Place place_after_objects_ = Place::outside;
};

}  // namespace dragon
