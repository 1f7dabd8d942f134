// Whether a server offers UCX, and on which devices. Any thread may use it.
#pragma once

#include "tools/serve/settings.h"

namespace dragon::serve {

class UcxOffer {
 public:
  // Opens UCX on the interfaces that the server listens on. If that fails, it throws Error under
  // `--transport ucx`, and otherwise logs the cause.
  UcxOffer(const Settings& settings, Log& log);

  // UCX does not encrypt, so with a key it must have been asked for by name.
  bool is_open(const Security& security) const {
    return has_started_ && (is_required_ || !security.key);
  }

  // A channel to the client, which has yet to send its test message. Throws Error.
  std::unique_ptr<net::BulkChannel> accept(net::Loop& loop, const std::string& client_address,
                                           const protocol::UcxToken& token,
                                           net::BulkChannel::OnFailure on_failure) const;

 private:
  bool is_required_;
  bool has_started_ = false;
  net::ucx::Devices devices_;
};

}  // namespace dragon::serve
