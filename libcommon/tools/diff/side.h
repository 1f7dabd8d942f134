// One side, as the comparison sees it: a sequence of entries, and one of digests for the files that
// it has asked for. Nothing that the side sends is trusted. If it breaks off or sends nonsense, the
// functions that take from it throw Error, after whatever came before that.
#pragma once

#include "tools/diff/blocking_queue.h"
#include "tools/diff/channel.h"
#include "tools/diff/connection.h"

namespace dragon::diff {

class Side {
 public:
  // Waits until the side has answered, and sends it the request.
  Side(Location location, std::unique_ptr<Connection> connection, Request request);
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  ~Side() { disconnect(); }

  const std::string& name() const { return location_.text; }
  const Hello& hello() const { return hello_; }

  // For the thread that matches entries. The current one is null at the end, and stays until
  // advance(). With `reads_it`, its digests will come from next_read().
  const Entry* current();
  void advance(bool reads_it = false);
  void end_reads() { out_.send(encode(EndOfReads{})); }

  // For the thread that reports.
  bool wait_for_read(Clock::duration timeout) { return reads_.wait_for_item(timeout); }
  FileRead next_read();
  [[noreturn]] void refuse(const std::string& flaw) const;

  // For any thread.
  u64 bytes_read() const { return bytes_read_; }
  bool are_digests_void() const { return are_digests_void_; }
  void disconnect();

 private:
  void read_greeting();
  std::string_view next_message();
  void receive();
  FromSide decode(FromSideCodec& codec, std::string_view encoded) const;

  Location location_;
  std::unique_ptr<Connection> connection_;
  MessageReader in_;
  MessageWriter out_;
  Hello hello_;
  // Both hold encoded messages.
  BlockingQueue<std::string> entries_;
  BlockingQueue<std::string> reads_;
  std::atomic<u64> bytes_read_ = 0;
  std::atomic<bool> are_digests_void_ = false;

  FromSideCodec entry_codec_;
  std::optional<Entry> current_;
  bool has_ended_ = false;
  u64 entries_to_release_ = 0;
  size_t bytes_to_release_ = 0;

  std::jthread receiver_;
};

}  // namespace dragon::diff
