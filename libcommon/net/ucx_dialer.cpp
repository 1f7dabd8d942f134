#include "net/ucx_dialer.h"

#include <utility>

#include "base/error.h"
#include "base/timeouts.h"
#include "net/ucx_devices.h"

namespace dragon::net {

UcxDialer::UcxDialer(Loop& loop, Outbox& outbox, const SocketAddress& server, Done done,
                     BulkChannel::OnFailure on_failure)
    : done_(std::move(done)),
      on_failure_(std::move(on_failure)),
      channel_(loop, ucx::devices_to_reach(server),
               [this](const std::string& cause) { done_ ? finish(cause) : on_failure_(cause); }),
      deadline_(loop, [this] {
        finish("UCX: no test message got through in " + format_interval(timeouts().ucx_setup));
      }) {
  outbox.send(encode(protocol::UcxAddress{channel_.address()}));
  deadline_.once(timeouts().ucx_setup);
}

void UcxDialer::on(const protocol::UcxAddress& answer) {
  if (!done_ || std::exchange(has_answer_, true)) return;
  if (!answer.refusal.empty()) return finish("at the server, " + answer.refusal);
  try {
    channel_.connect(answer.address, answer.token);
  } catch (const Error& error) {
    return finish(error.what());
  }
  channel_.send({share(std::vector<u8>(BulkChannel::kTestBytes))}, [this] { finish(""); });
}

void UcxDialer::stop() {
  done_ = nullptr;
  deadline_.stop();
  channel_.stop();
}

void UcxDialer::finish(const std::string& failure) {
  deadline_.stop();
  std::exchange(done_, nullptr)(failure);
}

}  // namespace dragon::net
