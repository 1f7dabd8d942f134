// Writing JSON. nlohmann::json does the work, behind this header because it is slow to compile.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/file.h"

namespace dragon {

class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a value stands for its JSON
  Json();
  Json(double number);
  template <std::integral Integer>
  Json(Integer number) : Json() {
    set(static_cast<std::conditional_t<std::is_same_v<Integer, bool>, bool,
                                       std::conditional_t<std::is_signed_v<Integer>, i64, u64>>>(
        number));
  }
  template <std::convertible_to<std::string_view> Text>
  Json(const Text& text) : Json() {
    set(std::string_view(text));
  }
  template <class Item>
  Json(const std::optional<Item>& item) : Json(item ? Json(*item) : Json()) {}
  template <class Item>
  Json(const std::vector<Item>& items) : Json(list()) {
    for (const Item& item : items) append(item);
  }
  // NOLINTEND(google-explicit-constructor)
  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  static Json object();
  // These add to an object. A path that is not UTF-8 gets `path_base64` as well as `path`.
  Json& add(std::string_view name, const Json& value);
  Json& add_path(const std::string& path);

  // On one line, and safe on a terminal. Bytes that are not UTF-8 become U+FFFD.
  std::string text() const;
  // For a list that is too long to keep in memory: the text of this object with the list as one
  // more member, up to the list's first item. The caller writes the items, and then `]}`.
  std::string text_before_list(std::string_view name) const;

 private:
  static Json list();
  void append(const Json& item);
  template <class Value>
  void set(Value value);

  std::unique_ptr<nlohmann::ordered_json> value_;
};

// Parts of the lines that manifests and listings have for each file or chunk. Those lines are put
// together as text, because the library is too slow for them: see dragon-performance(7).

// As Json::text().
std::string json_string(std::string_view text);
// The members of Json::add_path(), without braces.
std::string json_path_members(const std::string& path);
// As format_time(), in quotes, or `null`.
std::string json_time(const Timestamp& time);

}  // namespace dragon
