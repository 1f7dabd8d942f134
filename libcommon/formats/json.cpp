#include "formats/json.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <ctime>

#include "base/text.h"

namespace dragon {

namespace {

std::string dump(const nlohmann::ordered_json& value) {
  constexpr auto kReplace = nlohmann::ordered_json::error_handler_t::replace;
  std::string text = value.dump(-1, ' ', false, kReplace);
  // JSON lets DEL and the C1 controls through. If there are any, everything but ASCII is escaped.
  return escape_controls(text).size() == text.size() ? text : value.dump(-1, ' ', true, kReplace);
}

}  // namespace

std::string json_string(std::string_view text) {
  return nlohmann::ordered_json(text).dump(-1, ' ', escape_controls(text).size() != text.size(),
                                           nlohmann::ordered_json::error_handler_t::replace);
}

std::string json_path_members(const std::string& path) {
  std::string members = R"("path":)" + json_string(path);
  if (!is_utf8(path)) members += fmt::format(R"(,"path_base64":"{}")", to_base64(as_bytes(path)));
  return members;
}

std::string json_time(const Timestamp& time) {
  const std::optional<std::string> text = format_time(time);
  return text ? '"' + *text + '"' : "null";
}

Json::Json() : value_(std::make_unique<nlohmann::ordered_json>()) {}
Json::Json(const Json& other) : Json() { *value_ = *other.value_; }
Json::~Json() = default;

Json& Json::operator=(const Json& other) {
  if (this != &other) *value_ = *other.value_;
  return *this;
}

// Digits after the ninth decimal would be noise.
Json::Json(double number) : Json() {
  constexpr double kScale = 1e9;
  set(std::abs(number) < 1e6 ? std::round(number * kScale) / kScale : number);
}

template <class Value>
void Json::set(Value value) {
  *value_ = value;
}
template void Json::set(bool);
template void Json::set(i64);
template void Json::set(u64);
template void Json::set(std::string_view);

Json Json::object() {
  Json empty;
  *empty.value_ = nlohmann::ordered_json::object();
  return empty;
}

Json Json::list() {
  Json empty;
  *empty.value_ = nlohmann::ordered_json::array();
  return empty;
}

Json& Json::add(std::string_view name, const Json& value) {
  (*value_)[std::string(name)] = *value.value_;
  return *this;
}

Json& Json::add_path(const std::string& path) {
  add("path", path);
  return is_utf8(path) ? *this : add("path_base64", to_base64(as_bytes(path)));
}

void Json::append(const Json& item) { value_->push_back(*item.value_); }

std::string Json::text() const { return dump(*value_); }

std::string Json::text_before_list(std::string_view name) const {
  std::string text = "{";
  for (const auto& member : value_->items())
    text += json_string(member.key()) + ":" + dump(member.value()) + ",";
  return text + json_string(name) + ":[";
}

}  // namespace dragon
