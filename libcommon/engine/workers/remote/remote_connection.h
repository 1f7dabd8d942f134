// One connection to a server, and the tasks in flight on it. Any thread may call the public
// methods, which post the work to the connection's event loop. Events are reported on that loop.
#pragma once

#include <atomic>

#include "engine/workers/remote/request_builder.h"

namespace dragon::remote {

class RemoteConnection final : public std::enable_shared_from_this<RemoteConnection>,
                               private net::Session::Listener {
 public:
  struct Opened {
    protocol::Capabilities capabilities;
    Seconds round_trip;
    TransportInfo transport;
  };
  struct Refusal {
    RetryReason reason;
    std::string cause;
  };
  struct Done {
    RemoteTask remote_task;
    std::variant<TaskResult, Refusal> outcome;
  };
  // The server could not use a reference to this file, so its bytes are being sent.
  struct Unshared {
    FilePtr file;
  };
  using Event = std::variant<Opened, Done, Unshared, protocol::ConnectionError>;

  struct Setup {
    const RemoteSettings& server;
    protocol::Hello hello;
    double threads_for_lz4;
    u64 unsent_bytes_max;
    std::function<void(Event)> on_event;
  };

  RemoteConnection(net::Loop& loop, RequestBuilderPool& builders, Setup setup);

  void open();
  // Call only after Opened. The bytes sent for the task are added to `bytes_sent`.
  void submit(RemoteTask remote_task, std::atomic<u64>& bytes_sent);
  // Must be called before the loop stops.
  void close();

 private:
  struct PendingRequest {
    RemoteTask remote_task;
    std::atomic<u64>* bytes_sent;
    EncodedRequest request{};
  };

  void build_more();
  void send(protocol::RequestId id, EncodedRequest request);
  PendingRequest take(protocol::RequestId id);
  void send_bytes_instead(PendingRequest pending, const std::vector<bool>& unusable);

  void on(protocol::Capabilities capabilities) override;
  void on(protocol::ClientConnection::Answer answer) override;
  void on(protocol::ErrorMessage refusal) override;
  void on(protocol::ConnectionError connection_error) override {
    setup_.on_event(std::move(connection_error));
  }

  net::Loop& loop_;
  RequestBuilderPool& builders_;
  Setup setup_;
  std::unique_ptr<net::Session> session_;
  // These two are set when it opens, and are then read by the RequestBuilder threads.
  std::optional<CompressionPolicy> compression_policy_;
  SharedStorage shared_;
  bool is_on_this_machine_ = false;
  u32 window_requests_ = 0;
  u64 window_bytes_ = 0;

  std::deque<PendingRequest> waiting_;
  std::unordered_map<protocol::RequestId, PendingRequest> under_way_;
  protocol::RequestId next_id_ = 0;
  u64 bytes_being_built_ = 0;
  u64 bytes_under_way_ = 0;
};

}  // namespace dragon::remote
