// A second path beside a connection, through UCX, for the bulk data of its frames. The peer
// receives messages in the order in which they were sent. It belongs to its loop's thread, and must
// not be destroyed inside one of its own callbacks.
#pragma once

#include <deque>
#include <map>

#include "net/socket.h"
#include "net/ucx/plugin.h"
#include "protocol/messages.h"

namespace dragon::net {

// The values of --transport.
enum class Transport { automatic, tcp, ucx };
constexpr std::array<std::string_view, 3> kTransportNames{"auto", "tcp", "ucx"};

class BulkChannel {
 public:
  using Done = std::function<void()>;
  using OnFailure = std::function<void(const std::string& cause)>;

  // The size of the client's first message, which proves that the path works.
  static constexpr size_t kTestBytes = 64 * kKiB;

  // These two throw Error. After `on_failure`, nothing else is called.
  BulkChannel(Loop& loop, const ucx::Devices& devices, OnFailure on_failure);
  void connect(const std::string& peer_address, const protocol::UcxToken& token);

  const std::string& address() const { return address_; }
  std::vector<std::string> transports() const { return link_->transports(); }

  // `done` is called later, or never on failure.
  void send(std::vector<SharedBytes> pieces, Done done);
  // The next message must fill `room` exactly. If that is empty, the message is discarded unread.
  void receive(std::span<u8> room, std::shared_ptr<const void> owner, Done done);

  // No callback follows this.
  void stop();

 private:
  struct Reception {
    std::span<u8> room;
    std::shared_ptr<const void> owner;
    Done done;
  };

  void make_progress();
  void on(ucx::Link::Announced& announced);
  void on(const ucx::Link::Completed& completed);
  void on(const ucx::Link::Failed& failed);
  void start_receptions();

  OnFailure on_failure_;
  std::shared_ptr<ucx::Link> link_;
  std::string address_;
  std::optional<protocol::UcxToken> token_;
  bool is_stopped_ = false;

  // Each direction numbers its messages from 0.
  u64 messages_sent_ = 0;
  u64 messages_received_ = 0;
  std::map<u64, ucx::Link::Announced> announced_;
  std::deque<Reception> receptions_;
  std::map<ucx::Link::TransferId, Done> transfers_;

  Watch watch_;
  Timer again_;
};

}  // namespace dragon::net
