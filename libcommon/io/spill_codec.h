// How the items of a SpillQueue are stored, with the cereal library. Only the process that wrote
// the bytes reads them, so this is no file format.
//
// A type is stored if it has a serialize() function. Those here name every member in a structured
// binding, so that adding a member without storing it does not compile.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include <algorithm>
#include <sstream>

#include "io/spill_queue.h"
#include "model/result_sink.h"
#include "model/work_block.h"

namespace dragon {

template <class Archive>
struct ArchiveWithSharedObjects : Archive {
  template <class Stream>
  ArchiveWithSharedObjects(Stream& stream, SharedObjects& objects)
      : Archive(stream), shared(objects) {}

  SharedObjects& shared;
};

template <class T>
std::string encode_items(const std::vector<T>& items, SharedObjects& shared) {
  std::ostringstream stream;
  ArchiveWithSharedObjects<cereal::BinaryOutputArchive>(stream, shared)(items);
  return std::move(stream).str();
}

template <class T>
std::vector<T> decode_items(const std::string& bytes, SharedObjects& shared) {
  std::istringstream stream(bytes);
  std::vector<T> items;
  ArchiveWithSharedObjects<cereal::BinaryInputArchive>(stream, shared)(items);
  return items;
}

// For a pointer that many items have in common. Only its index in the SharedObjects is stored.
template <class Archive, class T>
void serialize_shared(Archive& archive, std::shared_ptr<T>& pointer) {
  SharedObjects& shared = static_cast<ArchiveWithSharedObjects<Archive>&>(archive).shared;
  u32 index = 0;
  if constexpr (Archive::is_saving::value) {
    index = static_cast<u32>(std::find(shared.begin(), shared.end(), pointer) - shared.begin());
    if (index == shared.size()) shared.push_back(pointer);
  }
  archive(index);
  if constexpr (Archive::is_loading::value)
    pointer = std::const_pointer_cast<T>(std::static_pointer_cast<const T>(shared.at(index)));
}

// For a pointer that is not null, to an object that is stored with the item.
template <class Archive, class T>
void serialize_owned(Archive& archive, std::shared_ptr<const T>& pointer) {
  if constexpr (Archive::is_saving::value) {
    archive(*pointer);
  } else {
    auto object = std::make_shared<T>();
    archive(*object);
    pointer = std::move(object);
  }
}

// For an object that can be copied with memcpy().
template <class Archive, class T>
requires std::is_trivially_copyable_v<T>
void serialize_bytes(Archive& archive, T& object) {
  archive(cereal::binary_data(&object, sizeof object));
}

template <class Archive>
void serialize(Archive& archive, File& file) {
  auto& [path, operand_bytes, kind, identity, links, may_have_holes, handle] = file;
  archive(path, operand_bytes, kind, links, may_have_holes, handle);
  serialize_bytes(archive, identity);
}

template <class Archive>
void serialize(Archive& archive, ByteRange& range) {
  serialize_bytes(archive, range);
}

template <class Archive>
void serialize(Archive& archive, InputError& error) {
  auto& [kind, error_number, ranges, detail] = error;
  std::vector<ByteRange> all = ranges.all();
  archive(kind, error_number, all, detail);
  if constexpr (Archive::is_loading::value) {
    for (const ByteRange& range : all) ranges.add(range.begin, range.end);
  }
}

template <class Archive>
void serialize(Archive& archive, Failure& failure) {
  auto& [path, error, tried_again] = failure;
  archive(path, error, tried_again);
}

template <class Archive>
void serialize(Archive& archive, Digest& digest) {
  auto& [storage, size, s3_parts] = digest;
  archive(size, s3_parts);
  archive(cereal::binary_data(storage.data(), size));
}

template <class Archive>
void serialize(Archive& archive, ChunkRun& run) {
  auto& [spec, offset, lengths, digests] = run;
  archive(spec, offset, lengths, digests);
}

template <class Archive>
void serialize(Archive& archive, FileDigests& digests) {
  auto& [size, by_spec] = digests;
  archive(size, by_spec);
}

}  // namespace dragon
