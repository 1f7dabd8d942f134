#include "cli/config/section.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/spelling.h"
#include "cli/config/document.h"

namespace dragon {

struct Section::Mapping {
  struct Entry {
    std::string source;
    YAML::Node node;
  };

  Mapping(std::string file, const std::string& source, const YAML::Node& node, const Keys& keys)
      : path(std::move(file)), place(place_of(path, node.Mark())) {
    if (node.IsNull()) return;
    if (!node.IsMap()) throw UsageError(source, "lines of the form 'key: value' belong here");
    for (const auto& member : node) {
      const std::string& key = member.first.Scalar();
      const std::string here = place_of(path, member.first.Mark()) + ": " + key;
      if (std::find(keys.begin(), keys.end(), key) == keys.end()) {
        throw UsageError(here, "no such key; the nearest is " +
                                   std::string(nearest_to(key, {keys.begin(), keys.end()})));
      }
      if (!entries.emplace(key, Entry{here, member.second}).second)
        throw UsageError(here, "the key is repeated");
    }
  }

  const Entry* find(const std::string& key) const {
    const auto found = entries.find(key);
    return found == entries.end() || found->second.node.IsNull() ? nullptr : &found->second;
  }

  std::vector<Entry> items(const std::string& key) const {
    const Entry* const entry = find(key);
    if (entry == nullptr) return {};
    if (!entry->node.IsSequence()) return {*entry};
    if (entry->node.size() > limits::kConfigListItemsMax)
      throw UsageError(entry->source,
                       "the list has more than " + counted(limits::kConfigListItemsMax, "item"));
    std::vector<Entry> found;
    for (const YAML::Node& item : entry->node)
      found.push_back({place_of(path, item.Mark()) + ": " + key, item});
    return found;
  }

  Value value_of(const Entry& entry) const {
    if (!entry.node.IsScalar() || entry.node.Scalar().find('\0') != std::string::npos)
      throw UsageError(
          entry.source,
          "a single value belongs here; put it in quotes if it has brackets or colons");
    return {entry.source, entry.node.Scalar(), path.substr(0, path.rfind('/') + 1)};
  }

  std::string path;
  std::string place;
  std::map<std::string, Entry> entries;
};

Section Section::load(const std::string& path, const Keys& keys) {
  const YAML::Node document = load_document(path);
  Section section;
  section.mapping_ =
      std::make_shared<Mapping>(path, place_of(path, document.Mark()), document, keys);
  return section;
}

std::optional<Value> Section::value(const std::string& key) const {
  const Mapping::Entry* const entry = mapping_ ? mapping_->find(key) : nullptr;
  return entry != nullptr ? std::optional(mapping_->value_of(*entry)) : std::nullopt;
}

std::vector<Value> Section::list(const std::string& key) const {
  std::vector<Value> values;
  if (!mapping_) return values;
  for (const Mapping::Entry& item : mapping_->items(key))
    values.push_back(mapping_->value_of(item));
  return values;
}

Section Section::section(const std::string& key, const Keys& keys) const {
  Section section;
  if (const Mapping::Entry* const entry = mapping_ ? mapping_->find(key) : nullptr)
    section.mapping_ = std::make_shared<Mapping>(mapping_->path, entry->source, entry->node, keys);
  return section;
}

std::vector<Section> Section::sections(const std::string& key, const Keys& keys) const {
  std::vector<Section> sections;
  if (!mapping_) return sections;
  for (const Mapping::Entry& item : mapping_->items(key))
    sections.emplace_back().mapping_ =
        std::make_shared<Mapping>(mapping_->path, item.source, item.node, keys);
  return sections;
}

std::optional<Value> Section::pick(const std::string& option,
                                   const std::optional<std::string>& given,
                                   const std::string& key) const {
  return given ? Value{option, *given} : value(key);
}

std::vector<Value> Section::pick(const std::string& option, const std::vector<std::string>& given,
                                 const std::string& key) const {
  return given.empty() ? list(key) : values_of(option, given);
}

void Section::refuse_if_empty(const std::string& key) const {
  if (mapping_ && mapping_->entries.contains(key) && mapping_->items(key).empty())
    throw UsageError(mapping_->entries.at(key).source,
                     "it is empty; give it a value, or take the key out");
}

std::string Section::place() const { return mapping_ ? mapping_->place : ""; }

}  // namespace dragon
