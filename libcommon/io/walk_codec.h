// How a walk's inputs and outputs are stored in a SpillQueue.
#pragma once

#include "io/spill_codec.h"
#include "io/walk_cursor.h"

namespace dragon::walk {

template <class Archive>
void serialize(Archive& archive, Subtree& subtree) {
  auto& [path, operand_bytes] = subtree;
  archive(path, operand_bytes);
}

template <class Archive>
void serialize(Archive& archive, BackgroundRun& run) {
  serialize_bytes(archive, run);
}

template <class Archive>
void serialize(Archive& archive, EndOfRun& end) {
  serialize_bytes(archive, end);
}

inline size_t path_bytes_of(const Output& output) {
  if (const auto* file = std::get_if<File>(&output)) return file->path.size();
  if (const auto* failure = std::get_if<Failure>(&output)) return failure->path.size();
  return 0;
}

inline size_t path_bytes_of(const Input& input) {
  if (const auto* operand = std::get_if<std::string>(&input)) return operand->size();
  if (const auto* subtree = std::get_if<Subtree>(&input)) return subtree->path.size();
  return path_bytes_of(std::get<Output>(input));
}

}  // namespace dragon::walk
