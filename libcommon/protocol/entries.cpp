#include "protocol/entries.h"

#include <limits>

#include "base/limits.h"

namespace dragon::protocol {
namespace {

enum class EntryType : u8 { extent, failure };

constexpr u8 kLast = 1;
constexpr u8 kInline = 2;
constexpr u8 kMayHaveHoles = 4;
constexpr u8 kTriedAgain = 1;

void put_entry(Writer& out, const Extent& extent) {
  const File& file = *extent.file;
  out.put(static_cast<u8>(EntryType::extent));
  out.put(static_cast<u8>((extent.last ? kLast : 0) | (extent.inline_data ? kInline : 0) |
                          (file.may_have_holes ? kMayHaveHoles : 0)));
  out.put(extent.offset);
  out.put(extent.length);
  out.put_text(file.path);
  out.put(static_cast<u32>(file.operand_bytes));
  out.put(static_cast<u8>(file.kind));
  out.put(file.links);
  out.put(file.identity.device);
  out.put(file.identity.inode);
  out.put(file.identity.size);
  put_time(out, file.identity.modified);
  put_time(out, file.identity.changed);
  if (!file.handle.empty()) out.put_text(file.handle);
}

void put_entry(Writer& out, const Failure& failure) {
  out.put(static_cast<u8>(EntryType::failure));
  out.put(failure.tried_again ? kTriedAgain : u8{0});
  out.put_text(failure.path);
  out.put_text(failure.error.text());
}

File get_file(Reader& in, u8 flags) {
  // The members of a braced list are evaluated in order.
  File file{get_path(in), in.get<u32>(), static_cast<FileKind>(in.get<u8>()), {}, in.get<u32>()};
  file.identity = {in.get<u64>(), in.get<u64>(), in.get<u64>(), get_time(in), get_time(in)};
  file.may_have_holes = (flags & kMayHaveHoles) != 0;
  if (in.bytes_left() != 0) file.handle = in.get_text();
  require(file.handle.size() <= limits::kHandleBytesMax, "a file handle is too long");
  require(file.operand_bytes != 0 && file.operand_bytes <= file.path.size(),
          "a path is impossible");
  require(file.kind <= FileKind::stream, "a file is of an unknown kind");
  require(file.identity.size <= std::numeric_limits<i64>::max(), "a size is impossible");
  return file;
}

Failure get_failure(Reader& in) {
  const bool tried_again = (in.get<u8>() & kTriedAgain) != 0;
  return {in.get_text(), {InputError::Kind::from_stream, 0, {}, in.get_text()}, tried_again};
}

Extent get_extent(Reader& in, SharedBytes& inline_data) {
  const auto flags = in.get<u8>();
  Extent extent{.offset = in.get<u64>(), .length = in.get<u64>(), .last = (flags & kLast) != 0};
  extent.file = std::make_shared<const File>(get_file(in, flags));
  if ((flags & kInline) != 0) {
    require(extent.length <= inline_data.bytes.size(), "an extent's bytes are missing");
    extent.inline_data = inline_data.part(0, extent.length);
    inline_data.bytes = inline_data.bytes.subspan(extent.length);
  } else {
    const u64 size = extent.file->identity.size;
    require(extent.file->kind != FileKind::stream && extent.offset <= size &&
                extent.length <= size - extent.offset &&
                extent.last == (extent.offset + extent.length == size),
            "an extent does not fit its file");
  }
  require(extent.length != 0 || extent.last, "an extent is empty");
  return extent;
}

}  // namespace

void put_entries(Writer& out, const std::vector<Entry>& entries) {
  out.put(static_cast<u32>(entries.size()));
  for (const Entry& entry : entries) {
    out.put_record([&] { std::visit([&](const auto& kind) { put_entry(out, kind); }, entry); });
  }
}

std::vector<Entry> get_entries(Reader& in, const SharedBytes& inline_data) {
  const auto count = in.get<u32>();
  require(count <= limits::kBlockEntriesMax, "a block has too many entries");
  std::vector<Entry> entries;
  entries.reserve(count);
  SharedBytes unused = inline_data;
  while (entries.size() < count) {
    Reader fields = in.get_record();
    const auto type = static_cast<EntryType>(fields.get<u8>());
    require(type <= EntryType::failure, "an entry is of an unknown type");
    entries.push_back(type == EntryType::extent ? Entry(get_extent(fields, unused))
                                                : get_failure(fields));
  }
  require(unused.bytes.empty(), "a block carries bytes that belong to no file");
  return entries;
}

void put_time(Writer& out, const Timestamp& time) {
  out.put(time.seconds);
  out.put(time.nanoseconds);
}

Timestamp get_time(Reader& in) {
  const Timestamp time{in.get<i64>(), in.get<u32>()};
  require(time.nanoseconds < 1'000'000'000, "a time is impossible");
  return time;
}

std::string get_path(Reader& in) {
  std::string path = in.get_text();
  require(path.size() <= limits::kPathBytesMax && path.find('\0') == std::string::npos,
          "a path is impossible");
  return path;
}

}  // namespace dragon::protocol
