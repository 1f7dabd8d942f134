// How a ManifestSource's entries are stored in a SpillQueue.
#pragma once

#include "io/spill_codec.h"
#include "tools/check/manifest_source.h"

namespace dragon {

// The names are those of the table of algorithms, which lives as long as the process.
template <class Archive>
void serialize(Archive& archive, ExpectedDigest& expected) {
  auto& [digest, names, is_guess, is_hinted, part_sizes] = expected;
  size_t count = names.size();
  archive(digest, count, is_guess, is_hinted, part_sizes);
  names.resize(count);
  for (std::string_view& name : names) serialize_bytes(archive, name);
}

template <class Archive>
void serialize(Archive& archive, Expectation& expected) {
  auto& [manifest, name, path, digests, chunks, may_be_cut] = expected;
  serialize_shared(archive, manifest);
  serialize_bytes(archive, chunks);
  archive(name, path, digests, may_be_cut);
}

template <class Archive>
void serialize(Archive& archive, ManifestEnd& end) {
  auto& [name, is_unreadable, files, damaged_lines, skipped_lines, lists_objects] = end;
  archive(name, is_unreadable, files, damaged_lines, skipped_lines, lists_objects);
}

}  // namespace dragon

namespace dragon::check {

template <class Archive>
void serialize(Archive& archive, ListedEntry& entry) {
  auto& [ended_before, expected] = entry;
  archive(ended_before, expected);
}

template <class Archive>
void serialize(Archive& archive, ListedRecipe& listed) {
  serialize_shared(archive, listed.recipe);
}

}  // namespace dragon::check
