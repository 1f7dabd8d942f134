#include "io/directory_log.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "io/sorted_names.h"

namespace dragon {
namespace {

// A directory as it is stored. Its path follows, without the start that it shares with the last.
struct StoredDirectory {
  u64 shared_path_bytes;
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

void DirectoryLog::add(const Directory& directory, const Spool& names) {
  is_full_ = is_full_ || !names.is_complete() ||
             names_.size() + names.size() + directories_.size() > limits::kDirectoryLogBytesMax;
  std::string text;
  for (u64 offset = 0; offset < names.size() && !is_full_; offset += text.size()) {
    text.resize(std::min<u64>(kOutputBufferBytes, names.size() - offset));
    names.read(offset, writable_bytes(text));
    is_full_ = !names_.append(as_bytes(text));
  }

  const std::string& path = directory.path;
  const size_t shared = path.starts_with(last_added_path_)
                            ? last_added_path_.size()
                            : std::ranges::mismatch(path, last_added_path_).in1 - path.begin();
  const StoredDirectory stored{shared,
                               path.size(),
                               directory.operand_bytes,
                               directory.operand_device,
                               names_.size(),
                               directory.identity.value_or(FileIdentity()),
                               directory.identity.has_value()};
  const std::string record =
      std::string(reinterpret_cast<const char*>(&stored), sizeof stored) + path.substr(shared);
  is_full_ = is_full_ || !directories_.append(as_bytes(record));
  last_added_path_ = path;
}

std::optional<DirectoryLog::Directory> DirectoryLog::next() {
  if (next_directory_ == directories_.size()) return {};
  StoredDirectory stored{};
  directories_.read(next_directory_, {reinterpret_cast<u8*>(&stored), sizeof stored});
  std::string path = std::move(last_given_.path);
  path.resize(stored.path_bytes);
  directories_.read(next_directory_ + sizeof stored,
                    writable_bytes(path, stored.shared_path_bytes));
  next_directory_ += sizeof stored + path.size() - stored.shared_path_bytes;
  last_given_ = {std::move(path),
                 stored.operand_bytes,
                 stored.operand_device,
                 stored.has_identity ? std::optional(stored.identity) : std::nullopt,
                 {last_given_.names.end, stored.names_end}};
  return last_given_;
}

void DirectoryLog::read_names(ByteRange place, SortedNames& names) const {
  std::string text;
  for (u64 offset = place.begin; offset < place.end;) {
    const size_t kept = text.size();
    text.resize(kept + std::min<u64>(kSortRunBufferBytes, place.end - offset));
    names_.read(offset, writable_bytes(text, kept));
    offset += text.size() - kept;
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\0', start)) != std::string::npos; start = end + 1)
      names.add(std::string_view(text).substr(start, end - start));
    text.erase(0, start);
  }
}

}  // namespace dragon
