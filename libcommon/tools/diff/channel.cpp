#include "tools/diff/channel.h"

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.h"
#include "base/thread.h"
#include "protocol/codec.h"

namespace dragon::diff {
namespace {

constexpr std::chrono::milliseconds kGatherTime{4};
constexpr size_t kGatheredBytes = 32 * kKiB;
constexpr size_t kUnwrittenBytesMax = 256 * kKiB;
constexpr size_t kLineBytesMax = 400;
constexpr size_t kLengthBytesMax = 4;

}  // namespace

MessageWriter::MessageWriter(int fd, std::string greeting)
    : fd_(fd), unwritten_(std::move(greeting)), thread_(start_thread([this] { run(); })) {}

MessageWriter::~MessageWriter() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

void MessageWriter::send(std::string_view message) {
  protocol::Writer length;
  length.put_varint(message.size());
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unwritten_.size() < kUnwrittenBytesMax; });
  const size_t before = unwritten_.size();
  unwritten_.append(as_text(length.bytes())).append(message);
  if (before == 0 || (before < kGatheredBytes && unwritten_.size() >= kGatheredBytes))
    changed_.notify_all();
}

void MessageWriter::run() {
  name_this_thread("send");
  // A peer that has gone must not end the process.
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  bool has_failed = false;
  std::string bytes;
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    changed_.wait(lock, [&] { return is_closed_ || !unwritten_.empty(); });
    changed_.wait_for(lock, kGatherTime,
                      [&] { return is_closed_ || unwritten_.size() >= kGatheredBytes; });
    if (unwritten_.empty()) return;
    bytes.clear();
    bytes.swap(unwritten_);
    changed_.notify_all();
    lock.unlock();
    has_failed = has_failed || write_all(fd_, as_bytes(bytes)) != 0;
  }
}

std::optional<std::string> MessageReader::next_line() {
  while (unread().find('\n') == std::string::npos && unread().size() < kLineBytesMax &&
         read_more()) {
  }
  if (unread().empty()) return {};
  const std::string line(unread().substr(0, std::min(unread().find('\n'), kLineBytesMax)));
  used_ += line.size();
  used_ += unread().starts_with('\n') ? 1 : 0;
  return line;
}

std::optional<std::string_view> MessageReader::next() {
  const auto has_length = [&] {
    const std::span<const u8> start = as_bytes(unread().substr(0, kLengthBytesMax));
    return start.size() == kLengthBytesMax ||
           std::ranges::any_of(start, [](u8 byte) { return byte < 0x80; });
  };
  while (!has_length()) {
    if (!read_more()) return {};
  }
  const std::span<const u8> start = as_bytes(unread().substr(0, kLengthBytesMax));
  protocol::Reader in(start);
  const u64 length = in.get_varint();
  protocol::require(length <= limits::kDiffMessageBytesMax, "a message is too long");
  used_ += start.size() - in.bytes_left();
  while (unread().size() < length) {
    if (!read_more()) return {};
  }
  const std::string_view message = unread().substr(0, length);
  used_ += length;
  return message;
}

bool MessageReader::read_more() {
  std::array<u8, 64 * kKiB> more;
  const ReadResult got = read_some(fd_, more, cancellation_);
  buffer_.erase(0, std::exchange(used_, 0));
  buffer_.append(as_text(std::span(more).first(got.bytes)));
  return got.bytes != 0;
}

}  // namespace dragon::diff
