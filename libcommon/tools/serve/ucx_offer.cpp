#include "tools/serve/ucx_offer.h"

#include "base/error.h"
#include "net/ucx/loader.h"
#include "net/ucx_devices.h"

namespace dragon::serve {

UcxOffer::UcxOffer(const Settings& settings, Log& log)
    : is_required_(settings.transport == net::Transport::ucx) {
  if (settings.transport == net::Transport::tcp || (settings.security.key && !is_required_)) return;
  std::vector<net::SocketAddress> bound;
  for (const net::Address& address : settings.addresses) {
    const net::Resolution resolution = net::resolve(address, true);
    if (!resolution.addresses.empty()) bound.push_back(resolution.addresses.front());
  }
  try {
    devices_ = net::ucx::devices_with(bound);
    net::ucx::start(devices_);
    has_started_ = true;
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
                                                   net::BulkChannel::OnFailure on_failure) const {
  auto channel = std::make_unique<net::BulkChannel>(loop, devices_, std::move(on_failure));
  channel->connect(client_address, token);
  const auto test = std::make_shared<std::vector<u8>>(net::BulkChannel::kTestBytes);
  channel->receive(*test, test, {});
  return channel;
}

}  // namespace dragon::serve
