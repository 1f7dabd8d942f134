#include "cli/config/values.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/text.h"

namespace dragon {

u64 Value::size(u64 min, u64 max) const {
  const std::optional<u64> size = parse_size(text);
  if (!size) refuse("not a size such as 4096, 4K, 16M or 1.5GiB");
  if (*size < min && max == std::numeric_limits<u64>::max())
    refuse("must be at least " + format_size(min));
  if (*size < min || *size > max)
    refuse(fmt::format("must be from {} to {}", format_size(min), format_size(max)));
  return *size;
}

u64 Value::count(u64 min, u64 max) const {
  const std::optional<u64> count = parse_count(text);
  if (!count || *count < min || *count > max)
    refuse(fmt::format("must be a whole number from {} to {}", min, max));
  return *count;
}

double Value::decimal(double min, double max) const {
  const std::optional<double> number = parse_decimal(text);
  if (!number || *number < min || *number > max)
    refuse(fmt::format("must be a number from {:g} to {:g}", min, max));
  return *number;
}

double Value::percentage() const {
  const std::optional<double> number =
      parse_decimal(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
  if (!number || *number > 100) refuse("must be a percentage from 0 to 100");
  return *number / 100;
}

Seconds Value::duration() const {
  const std::optional<Seconds> duration = parse_duration(text);
  if (!duration) refuse("not a duration such as 500ms, 30s, 6h or 30d");
  return *duration;
}

bool Value::boolean() const {
  const std::string word = to_lower(text);
  if (word == "true" || word == "yes" || word == "on" || word == "y" || word == "1") return true;
  if (word != "false" && word != "no" && word != "off" && word != "n" && word != "0")
    refuse("must be true or false");
  return false;
}

size_t Value::choice(const std::vector<std::string_view>& choices) const {
  const auto found = std::find(choices.begin(), choices.end(), text);
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  refuse(fmt::format("must be one of {}", fmt::join(choices, ", ")));
}

std::string Value::path() const {
  if (text.empty()) refuse("the name is empty");
  return text.starts_with('/') ? text : directory + text;
}

void Value::refuse(const std::string& reason) const { throw UsageError(subject(), reason); }

std::vector<Value> values_of(const std::string& option, const std::vector<std::string>& given) {
  std::vector<Value> values;
  values.reserve(given.size());
  for (const std::string& text : given) values.push_back({option, text});
  return values;
}

std::vector<Value> split_at_commas(const std::vector<Value>& lists) {
  std::vector<Value> items;
  for (const Value& list : lists) {
    size_t start = 0;
    do {
      const size_t comma = list.text.find(',', start);
      items.push_back({list.source, list.text.substr(start, comma - start)});
      start = comma + 1;
    } while (start != 0);
  }
  return items;
}

}  // namespace dragon
