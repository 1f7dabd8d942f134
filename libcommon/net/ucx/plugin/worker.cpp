#include "net/ucx/plugin/worker.h"

#include <algorithm>
#include <regex>
#include <utility>

namespace dragon::net::ucx {
namespace {

constexpr unsigned kMessageId = 0;
constexpr unsigned kAddressVersionMax = 1;
// Calls of ucp_worker_progress() in a row, after which the event loop's other work gets a turn.
constexpr int kStepsMax = 256;

ucs_status_t status_of(ucs_status_ptr_t request) {
  return UCS_PTR_IS_PTR(request) ? ::ucp_request_check_status(request) : UCS_PTR_STATUS(request);
}

void release(ucs_status_ptr_t request) {
  if (UCS_PTR_IS_PTR(request)) ::ucp_request_free(request);
}

}  // namespace

Worker::Worker(ucp_context_h context) {
  ucp_worker_params_t params{};
  params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  require_ok("making a worker", ::ucp_worker_create(context, &params, &worker));
  worker_.reset(worker);
  require_ok("making a worker", ::ucp_worker_get_efd(worker, &descriptor_));

  ucp_am_handler_param_t handler{};
  handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                       UCP_AM_HANDLER_PARAM_FIELD_ARG;
  handler.id = kMessageId;
  handler.cb = on_message;
  handler.arg = this;
  require_ok("making a worker", ::ucp_worker_set_am_recv_handler(worker, &handler));
}

// Closing by force waits for nothing from the peer, which may be dead or frozen.
Worker::~Worker() {
  // UCX aborts if a copy from another process's memory is still queued when its worker is
  // destroyed. Such a copy needs nothing from the peer, so a few steps finish it.
  for (int step = 0; step < kStepsMax && ::ucp_worker_progress(worker_.get()) != 0; ++step) {
  }
  if (endpoint_ != nullptr) {
    ucp_request_param_t param{};
    param.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = UCP_EP_CLOSE_FLAG_FORCE;
    ucs_status_ptr_t request = ::ucp_ep_close_nbx(endpoint_, &param);
    for (int step = 0; step < kStepsMax && status_of(request) == UCS_INPROGRESS; ++step)
      ::ucp_worker_progress(worker_.get());
    release(request);
  }
  for (const auto& [id, transfer] : transfers_) release(transfer.request);
}

std::string Worker::address() const {
  ucp_address_t* address = nullptr;
  size_t bytes = 0;
  require_ok("getting an address", ::ucp_worker_get_address(worker_.get(), &address, &bytes));
  std::string text(reinterpret_cast<const char*>(address), bytes);
  ::ucp_worker_release_address(worker_.get(), address);
  return text;
}

void Worker::connect(const std::string& peer_address) {
  // An address starts with the version of its layout. UCX aborts if it does not know that one.
  constexpr unsigned kVersionMask = 0xf;
  if (peer_address.empty() || (peer_address[0] & kVersionMask) > kAddressVersionMax)
    throw std::runtime_error("the peer's address is damaged, or from a newer UCX");
  // UCX takes no length with an address, and would read on past the end of one that is cut short.
  constexpr size_t kPaddingBytes = 1 << 18;
  const std::string padded = peer_address + std::string(kPaddingBytes, '\0');
  ucp_ep_params_t params{};
  params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER;
  params.address = reinterpret_cast<const ucp_address_t*>(padded.data());
  params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  params.err_handler.arg = this;
  params.err_handler.cb = [](void* self, ucp_ep_h /*endpoint*/, ucs_status_t status) {
    static_cast<Worker*>(self)->events_.emplace_back(Failed{describe("its connection", status)});
  };
  require_ok("connecting", ::ucp_ep_create(worker_.get(), &params, &endpoint_));
}

// Before 1.14, UCX tells them only in a report, with lines such as
// `lane[1]:  7:cma/memory.0 md[5]  -> md[5]/cma/sysdev[255] rma_bw#0`.
std::vector<std::string> Worker::transports() const {
  std::string report(1 << 14, '\0');
  if (const Owned<FILE, std::fclose> file(::fmemopen(report.data(), report.size(), "w")); file)
    ::ucp_ep_print_info(endpoint_, file.get());
  const std::regex lane(R"(lane\[\d+\]: +\d+:(\S+)\.\d+ .* (am|rma_bw)\b)");
  std::vector<std::string> names;
  for (std::sregex_iterator match(report.begin(), report.end(), lane), end; match != end; ++match) {
    if (std::ranges::count(names, match->str(1)) == 0) names.push_back(match->str(1));
  }
  return names;
}

Link::TransferId Worker::send(std::vector<u8> header, std::vector<SharedBytes> pieces) {
  Transfer& transfer = transfers_[next_id_] = {std::move(header), std::move(pieces)};
  for (const SharedBytes& piece : transfer.pieces)
    transfer.vectors.push_back({const_cast<u8*>(piece.bytes.data()), piece.bytes.size()});
  const bool is_contiguous = transfer.vectors.size() == 1;
  ucp_request_param_t param{};
  param.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_DATATYPE;
  param.flags = UCP_AM_SEND_FLAG_RNDV;
  param.datatype = is_contiguous ? ucp_dt_make_contig(1) : ucp_dt_make_iov();
  transfer.request = ::ucp_am_send_nbx(
      endpoint_, kMessageId, transfer.header.data(), transfer.header.size(),
      is_contiguous ? transfer.vectors[0].buffer : transfer.vectors.data(),
      is_contiguous ? transfer.vectors[0].length : transfer.vectors.size(), &param);
  return next_id_++;
}

Link::TransferId Worker::receive(void* message, std::span<u8> room,
                                 std::shared_ptr<const void> owner) {
  Transfer& transfer = transfers_[next_id_] = {{}, {{std::move(owner), room}}};
  const ucp_request_param_t param{};
  transfer.request =
      ::ucp_am_recv_data_nbx(worker_.get(), message, room.data(), room.size(), &param);
  return next_id_++;
}

Link::Progress Worker::progress() {
  bool may_sleep = false;
  for (int step = 0; step < kStepsMax && !may_sleep; ++step) {
    if (::ucp_worker_progress(worker_.get()) != 0) continue;
    const ucs_status_t status = ::ucp_worker_arm(worker_.get());
    may_sleep = status != UCS_ERR_BUSY;
    if (may_sleep && status != UCS_OK) events_.emplace_back(Failed{describe("waiting", status)});
  }
  collect_ended_transfers();
  return {std::exchange(events_, {}), may_sleep};
}

ucs_status_t Worker::on_message(void* self, const void* header, size_t header_bytes, void* data,
                                size_t bytes, const ucp_am_recv_param_t* param) {
  if ((param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0) return UCS_OK;
  const auto* const start = static_cast<const u8*>(header);
  static_cast<Worker*>(self)->events_.emplace_back(
      Announced{{start, start + header_bytes}, data, bytes});
  return UCS_INPROGRESS;
}

void Worker::collect_ended_transfers() {
  std::erase_if(transfers_, [&](const auto& entry) {
    const ucs_status_t status = status_of(entry.second.request);
    if (status == UCS_INPROGRESS) return false;
    release(entry.second.request);
    events_.push_back(status == UCS_OK ? Event(Completed{entry.first})
                                       : Failed{describe("a transfer", status)});
    return true;
  });
}

}  // namespace dragon::net::ucx
