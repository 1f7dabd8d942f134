#include "tools/diff/exchange.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"

namespace dragon::diff {
namespace {

using protocol::require;

// Each record's fields are listed once, in a function that either writes or reads them, depending
// on whether it is given a Put or a Get.
template <class Record, class Wanted>
concept Is = std::same_as<std::remove_const_t<Record>, Wanted>;

void fields(auto& io, Is<Timestamp> auto& time) { io(time.seconds, time.nanoseconds); }
void fields(auto& io, Is<FileIdentity> auto& file) {
  io(file.device, file.inode, file.size, file.modified, file.changed);
}
void fields(auto& io, Is<ByteRange> auto& range) { io(range.begin, range.end); }
void fields(auto& io, Is<Xattr> auto& xattr) { io(xattr.name, xattr.value); }
void fields(auto& io, Is<Attributes> auto& all) {
  io(all.mode, all.user, all.group, all.xattrs, all.acls, all.error);
}
void fields(auto& io, Is<Entry> auto& entry) {
  if (entry.kind != Entry::Kind::found) return io(entry.cause);
  io(entry.identity, entry.links, entry.handle, entry.target);
}
void fields(auto& io, Is<Request> auto& request) {
  auto& [root, excludes, one_file_system, xattrs, names, content, cache, chunk_bytes, options] =
      request;
  auto& [rate, readers, io_timeout, threads, memory] = options;
  io(root, excludes, one_file_system, xattrs, names, content, cache, chunk_bytes);
  io(rate, readers, io_timeout, threads, memory);
}
void fields(auto& io, Is<Release> auto& release) { io(release.entries, release.reads_last); }
void fields(auto& /*io*/, Is<EndOfReads> auto& /*end*/) {}
void fields(auto& io, Is<Hello> auto& hello) {
  io(hello.machine, hello.boot_id, hello.sees_trusted_xattrs);
}
void fields(auto& io, Is<Fatal> auto& fatal) {
  io(fatal.subject, fatal.cause, fatal.are_digests_void);
}
void fields(auto& io, Is<BytesRead> auto& read) { io(read.bytes); }
void fields(auto& /*io*/, Is<EndOfEntries> auto& /*end*/) {}
void fields(auto& io, Is<FileRead> auto& read) {
  io(read.digests, read.is_last);
  if (read.is_last) io(read.identity, read.error, read.unreadable);
}

class Put {
 public:
  explicit Put(protocol::Writer& out) : out_(out) {}

  void operator()(const auto&... values) { (put(values), ...); }

 private:
  template <class Value>
  void put(const Value& value) {
    if constexpr (std::integral<Value>) {
      out_.put_varint(static_cast<u64>(value));
    } else {
      fields(*this, value);
    }
  }
  void put(const std::string& text) {
    out_.put_varint(text.size());
    out_.put_bytes(as_bytes(text));
  }
  template <class Item>
  void put(const std::vector<Item>& items) {
    out_.put_varint(items.size());
    for (const Item& item : items) put(item);
  }
  void put(const ByteRanges& ranges) { put(ranges.all()); }

  protocol::Writer& out_;
};

class Get {
 public:
  explicit Get(protocol::Reader& in) : in_(in) {}

  void operator()(auto&... values) { (get(values), ...); }

 private:
  template <class Value>
  void get(Value& value) {
    if constexpr (std::integral<Value>) {
      const u64 number = in_.get_varint();
      value = static_cast<Value>(number);
      require(static_cast<u64>(value) == number, "a number is too large");
    } else {
      fields(*this, value);
    }
  }
  void get(std::string& text) { text = as_text(in_.get_bytes(in_.get_varint())); }
  template <class Item>
  void get(std::vector<Item>& items) {
    // More than the names of a file's attributes, which take at most 64K together.
    constexpr u64 kItemsMax = 65536;
    const u64 count = in_.get_varint();
    require(count <= kItemsMax, "a list is too long");
    while (items.size() < count) get(items.emplace_back());
  }
  void get(ByteRanges& ranges) {
    std::vector<ByteRange> all;
    get(all);
    u64 last_end = 0;
    for (const auto& [begin, end] : all) {
      require(begin < end && std::exchange(last_end, end) <= begin, "ranges are out of order");
      ranges.add(begin, end);
    }
  }

  protocol::Reader& in_;
};

template <class Variant, size_t Index = 0>
Variant message_with_index(u64 index) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    throw protocol::Malformed("a message is of an unknown type");
  } else {
    return index == Index ? Variant(std::in_place_index<Index>)
                          : message_with_index<Variant, Index + 1>(index);
  }
}

// `./a/b`, perhaps with a slash at the end, where no name is empty, `.` or `..`.
bool is_plain_path(const std::string& path) {
  const std::string closed = path.ends_with('/') ? path : path + '/';
  const auto lacks = [&](std::string_view part) { return closed.find(part) == std::string::npos; };
  return closed.starts_with("./") && lacks("//") && lacks("/./") && lacks("/../") &&
         lacks({"\0", 1});
}

void check_found(const Entry& entry) {
  constexpr u32 kSecond = 1'000'000'000;
  const FileIdentity& identity = entry.identity;
  require(!entry.path.ends_with('/'), "a path ends in a slash");
  require(static_cast<i64>(identity.size) >= 0, "a size is too large");
  require(identity.modified.nanoseconds < kSecond && identity.changed.nanoseconds < kSecond,
          "a time is invalid");
  require(std::ranges::is_sorted(entry.attributes.xattrs, {}, &Xattr::name) &&
              std::ranges::is_sorted(entry.attributes.acls, {}, &Xattr::name),
          "attributes are out of order");
}

}  // namespace

std::string encode(const ToSide& message) {
  protocol::Writer out;
  Put put(out);
  put(message.index());
  if (std::holds_alternative<Request>(message)) put(kExchangeVersion);
  std::visit(put, message);
  return std::string(as_text(out.bytes()));
}

ToSide decode_to_side(std::string_view encoded) {
  protocol::Reader in(as_bytes(encoded));
  auto message = message_with_index<ToSide>(in.get<u8>());
  if (std::holds_alternative<Request>(message))
    require(in.get_varint() == kExchangeVersion, "it is of another version");
  std::visit(Get(in), message);
  return message;
}

std::string FromSideCodec::encode(const FromSide& message) {
  protocol::Writer out;
  out.put_varint(message.index());
  if (const auto* entry = std::get_if<Entry>(&message)) {
    put(out, *entry);
  } else {
    std::visit(Put(out), message);
  }
  return std::string(as_text(out.bytes()));
}

FromSide FromSideCodec::decode(std::string_view encoded) {
  protocol::Reader in(as_bytes(encoded));
  auto message = message_with_index<FromSide>(in.get<u8>());
  if (std::holds_alternative<Entry>(message)) return get_entry(in);
  std::visit(Get(in), message);
  return message;
}

void FromSideCodec::put(protocol::Writer& out, const Entry& entry) {
  const auto shared =
      static_cast<size_t>(std::ranges::mismatch(entry.path, last_path_).in1 - entry.path.begin());
  const bool has_new_attributes =
      entry.kind == Entry::Kind::found && entry.attributes != last_attributes_;
  Put write(out);
  write(static_cast<u8>(entry.kind), shared, entry.path.substr(shared), entry, has_new_attributes);
  if (has_new_attributes) write(last_attributes_ = entry.attributes);
  last_path_ = entry.path;
}

Entry FromSideCodec::get_entry(protocol::Reader& in) {
  Get read(in);
  u8 kind = 0;
  size_t shared = 0;
  Entry entry;
  read(kind, shared, entry.path);
  require(kind <= static_cast<u8>(Entry::Kind::late), "an entry is of an unknown kind");
  require(shared <= last_path_.size(), "a path has too long a prefix");
  entry.kind = static_cast<Entry::Kind>(kind);
  entry.path.insert(0, last_path_, 0, shared);
  // A path past the usual limit is still named, as unreadable.
  require(entry.path.size() <= 2 * limits::kPathBytesMax && is_plain_path(entry.path),
          "a path is not beneath the root");
  require(!last_path_.empty() || (entry.is_root() && entry.kind == Entry::Kind::found),
          "the root does not come first");
  require(entry.kind == Entry::Kind::late || (!has_had_late_entry_ && entry.path > last_path_),
          "paths are out of order");
  has_had_late_entry_ = entry.kind == Entry::Kind::late;
  last_path_ = entry.path;

  bool has_new_attributes = false;
  read(entry, has_new_attributes);
  if (has_new_attributes) read(last_attributes_ = {});
  if (entry.kind != Entry::Kind::found) return entry;
  entry.attributes = last_attributes_;
  check_found(entry);
  return entry;
}

}  // namespace dragon::diff
