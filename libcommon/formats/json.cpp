#include "formats/json.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <ctime>

#include "base/text.h"

namespace dragon {

std::string json_string(std::string_view text) {
  // JSON would let DEL and the C1 controls through. Where there are some, write ASCII alone.
  const bool only_ascii = escape_controls(text).size() != text.size();
  return nlohmann::json(text).dump(-1, ' ', only_ascii, nlohmann::json::error_handler_t::replace);
}

std::string json_path_members(const std::string& path) {
  std::string members = R"("path":)" + json_string(path);
  if (!is_utf8(path)) members += fmt::format(R"(,"path_base64":"{}")", to_base64(as_bytes(path)));
  return members;
}

std::string json_time(const Timestamp& time) {
  const std::time_t seconds = time.seconds;
  std::tm utc{};
  if (::gmtime_r(&seconds, &utc) == nullptr || utc.tm_year < -1900 || utc.tm_year > 9999 - 1900)
    return "null";
  return fmt::format(R"("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z")", utc.tm_year + 1900,
                     utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                     time.nanoseconds);
}

// Without an exponent, which a shell script would stumble over.
Json::Json(double number) {
  if (!std::isfinite(number)) return;
  text_ = fmt::format("{:.9f}", number);
  text_.erase(std::max(text_.find_last_not_of('0'), text_.find('.') + 1) + 1);
}

Json Json::object() {
  Json empty;
  empty.text_ = "{}";
  return empty;
}

Json& Json::add(std::string_view name, const Json& value) {
  append(json_string(name) + ":" + value.text_);
  return *this;
}

Json& Json::add_path(const std::string& path) {
  append(json_path_members(path));
  return *this;
}

std::string Json::with_open_list(std::string_view name) const {
  const std::string closed = Json(*this).add(name, std::vector<Json>()).text_;
  return closed.substr(0, closed.size() - 2);
}

void Json::append(const std::string& member) {
  text_.insert(text_.size() - 1, text_.size() == 2 ? member : "," + member);
}

}  // namespace dragon
