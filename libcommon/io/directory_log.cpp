#include "io/directory_log.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "io/sorted_names.h"

namespace dragon {
namespace {

// A directory as it is stored. Its path follows.
struct StoredDirectory {
  u64 path_bytes;
  u64 operand_bytes;
  u64 operand_device;
  u64 names_end;
  FileIdentity identity;
  bool has_identity;
};

std::span<u8> writable_bytes(std::string& text, size_t start = 0) {
  return {reinterpret_cast<u8*>(text.data()) + start, text.size() - start};
}

}  // namespace

void DirectoryLog::add_name(std::string_view name) {
  constexpr u8 kNul = 0;
  is_full_ = is_full_ || names_.size() + directories_.size() > limits::kDirectoryLogBytesMax ||
             !names_.append(as_bytes(name)) || !names_.append({&kNul, 1});
}

void DirectoryLog::add(const Directory& directory) {
  const StoredDirectory stored{directory.path.size(),
                               directory.operand_bytes,
                               directory.operand_device,
                               names_.size(),
                               directory.identity.value_or(FileIdentity()),
                               directory.identity.has_value()};
  const std::string record =
      std::string(reinterpret_cast<const char*>(&stored), sizeof stored) + directory.path;
  is_full_ = is_full_ || !directories_.append(as_bytes(record));
}

std::optional<DirectoryLog::Directory> DirectoryLog::next() {
  if (next_directory_ == directories_.size()) return {};
  StoredDirectory stored{};
  directories_.read(next_directory_, {reinterpret_cast<u8*>(&stored), sizeof stored});
  std::string path(stored.path_bytes, '\0');
  directories_.read(next_directory_ + sizeof stored, writable_bytes(path));
  next_directory_ += sizeof stored + path.size();
  names_begin_ = std::exchange(names_end_, stored.names_end);
  return Directory{std::move(path), stored.operand_bytes, stored.operand_device,
                   stored.has_identity ? std::optional(stored.identity) : std::nullopt};
}

void DirectoryLog::read_names(SortedNames& names) const {
  std::string text;
  for (u64 offset = names_begin_; offset < names_end_;) {
    const size_t kept = text.size();
    text.resize(kept + std::min<u64>(kSortRunBufferBytes, names_end_ - offset));
    names_.read(offset, writable_bytes(text, kept));
    offset += text.size() - kept;
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\0', start)) != std::string::npos; start = end + 1)
      names.add(std::string_view(text).substr(start, end - start));
    text.erase(0, start);
  }
}

}  // namespace dragon
