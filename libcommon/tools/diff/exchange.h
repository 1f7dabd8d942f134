// The messages between dragon-diff and a side, which is a thread or a process on another machine.
// THE EXCHANGE in dragon-diff(1) describes them. Decoding throws protocol::Malformed. No I/O.
#pragma once

#include <variant>

#include "model/ranges.h"
#include "protocol/codec.h"
#include "tools/diff/entry.h"

namespace dragon::diff {

constexpr u64 kExchangeVersion = 1;
// A side's first line is this, and the lowest and the highest version that it speaks.
constexpr std::string_view kGreeting = "dragon-diff exchange ";
constexpr size_t kDigestBytes = 32;

// ---- To a side

// Options for a side's engine, as they were typed. Empty for that machine's default.
struct ReadingOptions {
  std::string rate;
  std::string readers;
  std::string io_timeout;
  std::string threads;
  std::string memory;
};

struct Request {
  std::string root;
  std::vector<std::string> excludes;
  bool one_file_system = false;
  bool wants_xattrs = true;
  bool wants_owner_names = false;
  bool wants_content = true;
  bool may_use_cache = false;
  u64 chunk_bytes = 0;  // A file gets a digest for each chunk of this size.
  ReadingOptions options{};
};

// So many more of the side's entries have been compared. With `reads_last`, hash the last of them.
struct Release {
  u64 entries = 0;
  bool reads_last = false;
};
struct EndOfReads {};

using ToSide = std::variant<Request, Release, EndOfReads>;

// ---- From a side

struct Hello {
  std::string machine;  // Its host name and machine id.
  std::string boot_id;
  bool sees_trusted_xattrs = false;
};
// The side cannot go on.
struct Fatal {
  std::string subject;
  std::string cause;
  bool are_digests_void = false;  // Some of those that it has sent may be wrong.
};
struct BytesRead {
  u64 bytes = 0;
};
struct EndOfEntries {};
// For the next file that was asked for. A large one has several, of which only the last `is_last`.
struct FileRead {
  std::string digests;  // Of consecutive chunks.
  bool is_last = false;
  // The rest is only in the last. The identity is as it was when the file was read.
  FileIdentity identity{};
  std::string error{};
  ByteRanges unreadable{};  // If the medium is damaged, its other chunks still have digests.
};

using FromSide = std::variant<Hello, Fatal, BytesRead, Entry, EndOfEntries, FileRead>;

// An encoded message starts with its index in the variant.
template <class Message>
bool is_encoded(std::string_view encoded) {
  static const size_t index = FromSide(std::in_place_type<Message>).index();
  return !encoded.empty() && static_cast<u8>(encoded[0]) == index;
}

std::string encode(const ToSide& message);
ToSide decode_to_side(std::string_view encoded);

// An entry is encoded as its difference from the entry before it. So one object must encode all of
// a side's entries, and one must decode them, in order. The other messages need no such care.
class FromSideCodec {
 public:
  std::string encode(const FromSide& message);
  // Also checks that an entry's path is a plain one beneath the root, and is in order.
  FromSide decode(std::string_view encoded);

 private:
  void put(protocol::Writer& out, const Entry& entry);
  Entry get_entry(protocol::Reader& in);

  std::string last_path_;
  Attributes last_attributes_;
  bool has_had_late_entry_ = false;
};

}  // namespace dragon::diff
