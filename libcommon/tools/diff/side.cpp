#include "tools/diff/side.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "base/thread.h"

namespace dragon::diff {
namespace {

// More than an honest side can send ahead.
constexpr size_t kEntryQueueBytes = 3 * limits::kDiffWindowBytes;
// The digests of a side that reads faster than the other go to $TMPDIR beyond this.
constexpr size_t kReadQueueBytes = 2 * kMiB;

}  // namespace

Side::Side(Location location, std::unique_ptr<Connection> connection, Request request)
    : location_(std::move(location)),
      connection_(std::move(connection)),
      in_(connection_->socket()),
      out_(connection_->socket()),
      entries_(kEntryQueueBytes),
      reads_(kReadQueueBytes) {
  read_greeting();
  FromSideCodec codec;
  FromSide hello = decode(codec, next_message());
  if (!std::holds_alternative<Hello>(hello)) refuse("it does not start with its name");
  hello_ = std::get<Hello>(std::move(hello));
  request.root = location_.path;
  receiver_ = start_thread([this] { receive(); });
  out_.send(encode(request));
}

void Side::read_greeting() {
  const std::optional<std::string> line = in_.next_line();
  if (!line) throw Error(name(), connection_->explain_end(false));
  if (!line->starts_with(kGreeting)) {
    throw Error(name(), fmt::format("'{}' came through ssh before dragon-diff's answer; a login "
                                    "script there, such as ~/.bashrc, must print nothing when it "
                                    "has no terminal",
                                    line->substr(0, line->find(kGreeting))));
  }
  if (line->ends_with('\r'))
    throw Error(name(), "ssh has opened a terminal, which alters the bytes; add -T to DRAGON_SSH");
  const std::string_view versions = std::string_view(*line).substr(kGreeting.size());
  const std::optional<u64> lowest = parse_count(versions.substr(0, versions.find(' ')));
  const std::optional<u64> highest = parse_count(versions.substr(versions.find(' ') + 1));
  if (!lowest || !highest) refuse("its first line has no versions");
  if (*lowest > kExchangeVersion || *highest < kExchangeVersion) {
    throw Error(name(), fmt::format("dragon-diff there speaks versions {} to {} of the exchange, "
                                    "and this one version {}; update the older of the two",
                                    *lowest, *highest, kExchangeVersion));
  }
}

const Entry* Side::current() {
  if (!current_ && !has_ended_) {
    FromSide message = decode(entry_codec_, entries_.pop().value());
    has_ended_ = !std::holds_alternative<Entry>(message);
    if (!has_ended_) current_ = std::get<Entry>(std::move(message));
  }
  return current_ ? &*current_ : nullptr;
}

void Side::advance(bool reads_it) {
  ++entries_to_release_;
  bytes_to_release_ += window_bytes_of(current_.value());
  current_.reset();
  if (!reads_it && bytes_to_release_ < limits::kDiffWindowBytes / 4) return;
  out_.send(encode(Release{std::exchange(entries_to_release_, 0), reads_it}));
  bytes_to_release_ = 0;
}

FileRead Side::next_read() {
  FromSideCodec codec;
  FileRead read = std::get<FileRead>(decode(codec, reads_.pop().value()));
  if (read.digests.size() % kDigestBytes != 0) refuse("a digest is cut short");
  return read;
}

void Side::refuse(const std::string& flaw) const {
  throw StreamError(name(),
                    "its answer is damaged, or mixed with the output of another program, "
                    "such as a login script: " +
                        flaw);
}

void Side::disconnect() {
  const std::exception_ptr cancelled = std::make_exception_ptr(Cancellation::Cancelled());
  entries_.close(cancelled);
  reads_.close(cancelled);
  in_.cancel();
  ::shutdown(connection_->socket(), SHUT_RDWR);
}

// Throws instead of returning a Fatal.
std::string_view Side::next_message() try {
  const std::optional<std::string_view> encoded = in_.next();
  if (!encoded) throw Error(name(), connection_->explain_end(true));
  if (!is_encoded<Fatal>(*encoded)) return *encoded;
  const auto [subject, cause, are_digests_void] = std::get<Fatal>(FromSideCodec().decode(*encoded));
  are_digests_void_ = are_digests_void;
  if (subject.empty() || subject == location_.path) throw Error(name(), cause);
  throw location_.host ? Error(name(), subject + ": " + cause) : Error(subject, cause);
} catch (const protocol::Malformed& flaw) {
  refuse(flaw.what());
}

// It never waits for room, since what the comparison needs next may be further on in the stream.
void Side::receive() try {
  name_this_thread("receive");
  for (FromSideCodec codec;;) {
    const std::string_view encoded = next_message();
    const bool is_read = is_encoded<FileRead>(encoded);
    if (is_encoded<BytesRead>(encoded)) {
      bytes_read_ = std::get<BytesRead>(decode(codec, encoded)).bytes;
    } else if (!is_read && !is_encoded<Entry>(encoded) && !is_encoded<EndOfEntries>(encoded)) {
      refuse("a message is out of place");
    } else if (!(is_read ? reads_ : entries_).push(std::string(encoded), encoded.size())) {
      throw Error(name(),
                  "it is far ahead of the other side, and $TMPDIR has no room for its "
                  "answers; give it room, or use larger --chunks");
    }
  }
} catch (...) {
  entries_.close(std::current_exception());
  reads_.close(std::current_exception());
  ::shutdown(connection_->socket(), SHUT_RDWR);  // So that nobody waits to send to it.
}

FromSide Side::decode(FromSideCodec& codec, std::string_view encoded) const try {
  return codec.decode(encoded);
} catch (const protocol::Malformed& flaw) {
  refuse(flaw.what());
}

}  // namespace dragon::diff
