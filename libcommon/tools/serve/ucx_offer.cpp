#include "tools/serve/ucx_offer.h"

#include "base/error.h"
#include "base/limits.h"
#include "net/ucx/devices.h"
#include "net/ucx/loader.h"

namespace dragon::serve {
namespace {

// A channel opens about 16 descriptors, and all of them may have a quarter of the server's.
constexpr size_t kDescriptorsForEachChannel = size_t{4} * 16;

}  // namespace

UcxOffer::UcxOffer(const Settings& settings, Log& log)
    : is_required_(settings.transport == net::Transport::ucx),
      channels_max_(std::min(limits::kUcxConnectionsMax,
                             settings.workers.descriptors_max / kDescriptorsForEachChannel)) {
  if (settings.transport == net::Transport::tcp || (settings.security.key && !is_required_)) return;
  std::vector<net::SocketAddress> bound;
  for (const net::Address& address : settings.addresses) {
    const net::Resolution resolution = net::resolve(address, true);
    if (!resolution.addresses.empty()) bound.push_back(resolution.addresses.front());
  }
  try {
    context_ = &net::ucx::context_for(net::ucx::devices_with(bound));
  } catch (const Error& error) {
    if (is_required_) throw;
    log.message(std::string(error.what()) + "; UCX is not offered", Log::Level::info);
  }
  if (settings.security.key)
    log.message("--transport ucx", "the data of clients that ask for UCX is not encrypted");
}

std::unique_ptr<net::BulkChannel> UcxOffer::accept(net::Loop& loop,
                                                   const std::string& client_address,
                                                   const protocol::UcxToken& token,
                                                   net::BulkChannel::OnFailure on_failure) {
  const bool is_full = ++channels_ > channels_max_;
  const std::shared_ptr<void> count(nullptr, [this](void* /*nothing*/) { --channels_; });
  if (is_full)
    throw Error("UCX", "it is in use by " + counted(channels_max_, "connection") + " already");
  // The channel owns its callback, and so is counted for as long as it lives.
  auto channel = std::make_unique<net::BulkChannel>(
      loop, *context_,
      [count, on_failure = std::move(on_failure)](const std::string& cause) { on_failure(cause); });
  channel->connect(client_address, token);
  const auto test = std::make_shared<std::vector<u8>>(net::BulkChannel::kTestBytes);
  channel->receive(*test, test, {});
  return channel;
}

}  // namespace dragon::serve
