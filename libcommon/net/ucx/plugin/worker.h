// A Link made of UCX's active messages, always sent by rendezvous.
#pragma once

#include <map>

#include "net/ucx/plugin.h"
#include "net/ucx/plugin/status.h"

namespace dragon::net::ucx {

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { static_cast<void>(Release(handle)); }
};
template <class Handle, auto Release>
using Owned = std::unique_ptr<Handle, Releaser<Release>>;

class Worker final : public Link {
 public:
  explicit Worker(ucp_context_h context);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() override;

  std::string address() const override;
  void connect(const std::string& peer_address) override;
  std::vector<std::string> transports() const override;

  TransferId send(std::vector<u8> header, std::vector<SharedBytes> pieces) override;
  TransferId receive(void* message, std::span<u8> room, std::shared_ptr<const void> owner) override;
  void discard(void* message) override { ::ucp_am_data_release(worker_.get(), message); }

  int descriptor() const override { return descriptor_; }
  Progress progress() override;

 private:
  // What UCX may use until the request has ended.
  struct Transfer {
    std::vector<u8> header;
    std::vector<SharedBytes> pieces;
    std::vector<ucp_dt_iov_t> vectors{};
    ucs_status_ptr_t request = nullptr;
  };

  static ucs_status_t on_message(void* self, const void* header, size_t header_bytes, void* data,
                                 size_t bytes, const ucp_am_recv_param_t* param);
  void collect_ended_transfers();

  std::map<TransferId, Transfer> transfers_;  // They outlive the worker.
  TransferId next_id_ = 0;
  std::vector<Event> events_;
  Owned<ucp_worker, ::ucp_worker_destroy> worker_;
  ucp_ep_h endpoint_ = nullptr;
  int descriptor_ = -1;
};

}  // namespace dragon::net::ucx
