// The values of options and of configuration keys, checked. Each check throws a UsageError that
// names the option, or the file, line and key, and says what it takes.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace dragon {

struct Value {
  u64 size(u64 min, u64 max) const;
  u64 count(u64 min, u64 max) const;
  double decimal(double min, double max) const;
  // Parses 0 to 100, with an optional %, and returns a fraction from 0 to 1.
  double percentage() const;
  Seconds duration() const;
  bool boolean() const;
  // The index of the text among `choices`.
  size_t choice(const std::vector<std::string_view>& choices) const;
  template <size_t Count>
  size_t choice(const std::array<std::string_view, Count>& choices) const {
    return choice(std::vector(choices.begin(), choices.end()));
  }
  // A relative path in a configuration file starts from that file's directory.
  std::string path() const;

  std::string subject() const { return source + " " + (text.empty() ? "''" : text); }
  [[noreturn]] void refuse(const std::string& reason) const;

  std::string source;
  std::string text;
  std::string directory{};
};

// The values of a repeatable option.
std::vector<Value> values_of(const std::string& option, const std::vector<std::string>& given);

// The items of lists such as `a,b`, given once or several times.
std::vector<Value> split_at_commas(const std::vector<Value>& lists);

}  // namespace dragon
