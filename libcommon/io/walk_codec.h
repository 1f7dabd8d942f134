// How a walk's inputs and outputs are stored in a SpillQueue.
#pragma once

#include "io/spill_codec.h"
#include "io/walk_cursor.h"

namespace dragon {

template <class Archive>
void serialize(Archive& archive, Xattr& xattr) {
  auto& [name, value] = xattr;
  archive(name, value);
}

template <class Archive>
void serialize(Archive& archive, Node& node) {
  auto& [file, metadata] = node;
  auto& [mode, user, group, device_number, link_target, xattrs, xattr_error] = metadata;
  archive(file, mode, user, group, device_number, link_target, xattrs, xattr_error);
}

}  // namespace dragon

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

template <class Archive>
void serialize(Archive& archive, FoundNode& found) {
  serialize_owned(archive, found.node);
}

}  // namespace dragon::walk
