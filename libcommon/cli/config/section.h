// One mapping of a YAML configuration file. Values come out as text with their file and line, so
// the same code validates them and command-line options. Failures throw UsageError.
#pragma once

#include <memory>
#include <optional>

#include "cli/config/values.h"

namespace dragon {

class Section {
 public:
  using Keys = std::vector<std::string_view>;

  // As though the file were empty.
  Section() = default;
  // Any key but `keys` is an error, here and below.
  static Section load(const std::string& path, const Keys& keys);

  // A key that has no value counts as absent.
  std::optional<Value> value(const std::string& key) const;
  // A single value counts as a list of one.
  std::vector<Value> list(const std::string& key) const;
  Section section(const std::string& key, const Keys& keys) const;
  std::vector<Section> sections(const std::string& key, const Keys& keys) const;

  // For security keys, where an empty value must not silently mean "no restriction".
  void refuse_if_empty(const std::string& key) const;

  // The option if it was given, or else the key.
  std::optional<Value> pick(const std::string& option, const std::optional<std::string>& given,
                            const std::string& key) const;
  std::vector<Value> pick(const std::string& option, const std::vector<std::string>& given,
                          const std::string& key) const;

  // `FILE:LINE`.
  std::string place() const;

 private:
  struct Mapping;

  std::shared_ptr<const Mapping> mapping_;
};

}  // namespace dragon
