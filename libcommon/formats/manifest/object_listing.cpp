#include "formats/manifest/object_listing.h"

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "base/text.h"

namespace dragon {
namespace {

constexpr std::string_view kJsonBlanks = " \t\r\n\xef\xbb\xbf";  // With a byte-order mark.

// Empty if one of them is damaged.
std::vector<ListedDigest> digests_of_object(const nlohmann::json& object) {
  std::vector<ListedDigest> digests;
  bool has_damaged = false;
  const auto add = [&](const std::string& name, const nlohmann::json& text) {
    const std::optional<DigestSpec> spec = spec_named(name);
    const std::optional<Digest> digest =
        text.is_string() ? parse_digest(text.get<std::string>()) : std::nullopt;
    if (spec && digest && digest->size == spec->info().digest_bytes)
      digests.push_back({*digest, name});
    else if (spec && text.is_string() && !text.get<std::string>().empty())
      has_damaged = true;
  };
  add("s3etag", object.value("ETag", nlohmann::json()));
  const nlohmann::json hashes = object.value("Hashes", nlohmann::json());
  for (const auto& [name, text] : hashes.items())
    add(name == "DropboxHash" ? "dropbox" : usual_digest_name(name), text);
  if (has_damaged) digests.clear();
  return digests;
}

std::optional<ObjectListing::Item> item_for_object(const nlohmann::json& object) {
  const auto key = object.at(object.contains("Key") ? "Key" : "Path").get<std::string>();
  const bool is_folder_name = key.ends_with('/') || key.ends_with("_$folder$");
  if (object.value("IsDir", false) || (is_folder_name && object.value("Size", 0) == 0)) return {};
  if (key.empty() || key.ends_with('/') || key.find('\0') != std::string::npos)
    return ObjectListing::Flaw{"no file can have the name of the object " + key};
  std::vector<ListedDigest> digests = digests_of_object(object);
  if (digests.empty()) return ObjectListing::Flaw{"the object " + key + " has no usable digest"};
  return FileLine{key, std::move(digests)};
}

}  // namespace

bool ObjectListing::is_one(std::string_view early_text) {
  constexpr std::array<std::string_view, 12> kFirstMembers{
      "CommonPrefixes", "Contents",      "ContinuationToken", "Delimiter", "EncodingType",
      "IsTruncated",    "KeyCount",      "MaxKeys",           "Name",      "NextToken",
      "Prefix",         "RequestCharged"};
  const auto take = [&](char wanted) {
    early_text.remove_prefix(
        std::min(early_text.size(), early_text.find_first_not_of(kJsonBlanks)));
    const bool is_there = early_text.starts_with(wanted);
    early_text.remove_prefix(is_there ? 1 : 0);
    return is_there;
  };
  const auto has = [&](std::string_view text) {
    return early_text.find(text) != std::string_view::npos;
  };
  if (take('['))
    return take('{') && ((has("\"Path\"") && has("\"IsDir\"")) ||
                         (has("\"Path\"") && has("\"Hashes\"")) || has("\"Key\""));
  return take('{') && take('"') &&
         std::ranges::count(kFirstMembers, early_text.substr(0, early_text.find('"'))) != 0;
}

std::optional<ObjectListing::Item> ObjectListing::next() {
  try {
    std::optional<Item> item;
    while (!item && place_ != Place::ended) item = take_step();
    return item;
  } catch (const TooLong&) {
    place_ = Place::ended;
    return Flaw{"a value in the JSON is longer than " + format_size(limits::kLineBytesMax) +
                ", so the rest of the listing is not read"};
  } catch (const Malformed&) {
    place_ = Place::ended;
  } catch (const nlohmann::json::exception&) {
    place_ = Place::ended;
  }
  return Flaw{"the JSON is damaged or cut short, so the listing is incomplete"};
}

// The library reads each object and member. Only the two levels around them are followed here, so
// that the listing is never in memory as a whole.
std::optional<ObjectListing::Item> ObjectListing::take_step() {
  const std::optional<char> next = skip_separators();
  if (place_ == Place::outside && !next) {
    place_ = Place::ended;
  } else if (place_ == Place::outside) {
    expect(next == '{' ? '{' : '[');
    place_ = next == '{' ? Place::among_members : Place::among_objects;
    place_after_objects_ = next == '{' ? Place::among_members : Place::outside;
  } else if (next == (place_ == Place::among_members ? '}' : ']')) {
    text_.skip_character();
    place_ = place_ == Place::among_members ? Place::outside : place_after_objects_;
  } else {
    return place_ == Place::among_members ? take_member()
                                          : item_for_object(nlohmann::json::parse(take_value()));
  }
  return {};
}

std::optional<ObjectListing::Item> ObjectListing::take_member() {
  const auto name = nlohmann::json::parse(take_value()).get<std::string>();
  expect(':');
  if (name == "Contents" && skip_separators() == '[') {
    text_.skip_character();
    place_ = Place::among_objects;
    return {};
  }
  const nlohmann::json value = nlohmann::json::parse(take_value());
  const bool has_more =
      name == "IsTruncated"
          ? value == true
          : (name == "NextToken" || name == "NextContinuationToken") && !value.is_null();
  if (has_more)
    return Flaw{"its " + name + " says that the listing is cut short; list all the objects"};
  if (name == "CommonPrefixes" && !value.empty())
    return Flaw{
        "the listing leaves out the objects under its CommonPrefixes; list without --delimiter"};
  return {};
}

// Returns the character that follows them.
std::optional<char> ObjectListing::skip_separators() {
  std::optional<char> next;
  while ((next = text_.peek_character()) &&
         (next == ',' || kJsonBlanks.find(*next) != std::string_view::npos))
    text_.skip_character();
  return next;
}

void ObjectListing::expect(char wanted) {
  if (skip_separators() != wanted) throw Malformed();
  text_.skip_character();
}

// The text up to the next `,`, `:` or closing bracket that is outside the value.
std::string ObjectListing::take_value() {
  std::string value;
  int depth = 0;
  bool is_in_string = false;
  bool is_escaped = false;
  for (std::optional<char> next; (next = text_.peek_character()); text_.skip_character()) {
    if (value.size() >= limits::kLineBytesMax) throw TooLong{};
    const bool is_closing = next == '}' || next == ']';
    if (!is_in_string && depth == 0 && (is_closing || next == ',' || next == ':')) return value;
    if (!is_in_string) depth += next == '{' || next == '[' ? 1 : is_closing ? -1 : 0;
    if (next == '"' && !is_escaped) is_in_string = !is_in_string;
    is_escaped = is_in_string && !is_escaped && next == '\\';
    value += *next;
  }
  throw Malformed();
}

}  // namespace dragon
