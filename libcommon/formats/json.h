// Writing JSON. The library that escapes the strings is kept out of this header: it is slow to
// compile.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/file.h"

namespace dragon {

// In quotes, and safe on a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

// `"path":...`, followed by `"path_base64":...` if the path is not UTF-8.
std::string json_path_members(const std::string& path);

// RFC 3339 in UTC, with nanoseconds, in quotes. `null` if the year has more than four digits.
std::string json_time(const Timestamp& time);

// A value, already spelled out.
class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a value stands for its JSON
  Json() = default;
  Json(double number);
  template <std::integral Integer>
  Json(Integer number)
      : text_(std::is_same_v<Integer, bool> ? (number ? "true" : "false")
                                            : std::to_string(number)) {}
  template <std::convertible_to<std::string_view> Text>
  Json(const Text& text) : text_(json_string(text)) {}
  template <class Item>
  Json(const std::optional<Item>& item) : Json(item ? Json(*item) : Json()) {}
  template <class Item>
  Json(const std::vector<Item>& items) : text_("[]") {
    for (const Item& item : items) append(Json(item).text_);
  }
  // NOLINTEND(google-explicit-constructor)

  static Json object();
  // To an object.
  Json& add(std::string_view name, const Json& value);
  Json& add_path(const std::string& path);
  // For a list too long to hold: the object's text up to the first item. `]}` must follow the last.
  std::string with_open_list(std::string_view name) const;

  const std::string& text() const { return text_; }

 private:
  void append(const std::string& member);

  std::string text_ = "null";
};

}  // namespace dragon
