// One connection to a server, with the tasks that are on their way through it. Its public methods
// are for any thread, and pass the work to its loop, on which it also reports.
#pragma once

#include <atomic>

#include "engine/workers/remote/packer.h"

namespace dragon::remote {

class Line final : public std::enable_shared_from_this<Line>, private net::Session::Listener {
 public:
  struct Opened {
    wire::Capabilities capabilities;
    Seconds round_trip;
  };
  struct Refusal {
    Setback setback;
    std::string cause;
  };
  struct Done {
    Order order;
    std::variant<TaskResult, Refusal> outcome;
  };
  // The server could not use a reference to this file, so its bytes are being sent.
  struct Unshared {
    FilePtr file;
  };
  using Report = std::variant<Opened, Done, Unshared, wire::Trouble>;

  struct Setup {
    const RemoteSettings& server;
    wire::Hello hello;
    double threads_for_lz4;
    u64 unsent_bytes_max;
    std::function<void(Report)> report;
  };

  Line(net::Loop& loop, PackerPool& packers, Setup setup);

  void open();
  // Only once it has opened. `bytes_sent` counts what goes out for the order.
  void submit(Order order, std::atomic<u64>& bytes_sent);
  // Must be called before the loop stops.
  void close();

 private:
  struct Shipment {
    Order order;
    std::atomic<u64>* bytes_sent;
    Parcel parcel{};
  };

  void pack_more();
  void send(wire::RequestId id, Parcel parcel);
  Shipment take(wire::RequestId id);
  void send_bytes_instead(Shipment shipment, const std::vector<bool>& unusable);

  void on(wire::Capabilities capabilities) override;
  void on(wire::ClientConnection::Answer answer) override;
  void on(wire::ErrorMessage refusal) override;
  void on(wire::Trouble trouble) override { setup_.report(std::move(trouble)); }

  net::Loop& loop_;
  PackerPool& packers_;
  Setup setup_;
  std::unique_ptr<net::Session> session_;
  // These two are set when it opens, and then the packers read them.
  std::optional<Governor> governor_;
  SharedStorage shared_;
  bool is_on_this_machine_ = false;
  u32 window_requests_ = 0;
  u64 window_bytes_ = 0;

  std::deque<Shipment> waiting_;
  std::unordered_map<wire::RequestId, Shipment> under_way_;
  wire::RequestId next_id_ = 0;
  u64 bytes_being_packed_ = 0;
  u64 bytes_under_way_ = 0;
};

}  // namespace dragon::remote
