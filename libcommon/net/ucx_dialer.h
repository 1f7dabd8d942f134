// The client's part in setting up a BulkChannel: swaps addresses with the server, and sends a test
// message. It belongs to its loop's thread, and must not be destroyed inside its own callback.
#pragma once

#include "net/outbox.h"

namespace dragon::net {

class UcxDialer {
 public:
  // Called once, later. `failure` is empty if the channel works.
  using Done = std::function<void(const std::string& failure)>;

  // `server` is where the connection of `outbox` leads. `on_failure` is for a channel that has
  // worked. Throws Error.
  UcxDialer(Loop& loop, Outbox& outbox, const SocketAddress& server, Done done,
            BulkChannel::OnFailure on_failure);

  void on(const protocol::UcxAddress& answer);
  // No callback follows this.
  void stop();

  BulkChannel& channel() { return channel_; }

 private:
  void finish(const std::string& failure);

  Done done_;
  BulkChannel::OnFailure on_failure_;
  BulkChannel channel_;
  Timer deadline_;
  bool has_answer_ = false;
};

}  // namespace dragon::net
