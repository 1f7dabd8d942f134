#include <algorithm>
#include <deque>

#include "base/random.h"
#include "tools/probe/challenge.h"
#include "tools/probe/survey.h"

namespace dragon::probe {
namespace {

// Probes one server: waits for CAPABILITIES, sends the PINGs one at a time, then the challenges.
class ServerProbe final : private net::Session::Listener {
 public:
  ServerProbe(net::Loop& loop, const RemoteSettings& server, const ProbeOptions& options,
              std::function<void()> done)
      : options_(options),
        done_(std::move(done)),
        finding_{.name = server.name,
                 .address = server.route.address,
                 .is_encrypted = server.route.key != nullptr},
        session_(loop,
                 {server.route.address, server.route.key, options.deadline, server.route.exports},
                 {.features = {true, true}, .is_probe = true}, *this),
        deadline_(loop, [this] { on_deadline(); }) {
    deadline_.once(options.deadline);
  }

  Finding finding() && {
    std::ranges::sort(finding_.round_trips);
    return std::move(finding_);
  }

 private:
  void on(protocol::Capabilities capabilities) override {
    if (!std::exchange(finding_.capabilities, std::move(capabilities))) ping();
  }

  void ping() {
    sent_ = share(random_bytes(sizeof(u64)));
    sent_at_ = Clock::now();
    session_.ping(sent_);
  }

  void on(const protocol::ClientConnection::Echo& echo) override {
    if (!std::ranges::equal(echo.payload.bytes, sent_.bytes))
      return on(protocol::ConnectionError{protocol::ConnectionError::Kind::broken,
                                          "a PONG does not echo its PING"});
    finding_.round_trips.emplace_back(Clock::now() - sent_at_);
    if (finding_.round_trips.size() < options_.pings) return ping();
    for (const protocol::DeviceStatus& device : finding_.capabilities->devices) {
      if (options_.deep && device.fault.empty() && !challenges_.contains(device.id))
        challenge(device);
    }
    if (challenges_.empty()) finish();
  }

  void challenge(const protocol::DeviceStatus& device) {
    const AlgorithmSet algorithms = device.abilities.algorithms & protocol::network_algorithms();
    const TaskPtr task =
        challenges_.try_emplace(device.id, device.id, algorithms).first->second.task();
    const protocol::SpanSource source;
    protocol::RequestEncoder encoder(device.id, device.id, *task, {&source, 1});
    session_.request(device.id, task,
                     {encoder.next_frame(*task->spans[0].inline_data, protocol::Packing::none)});
  }

  void on(protocol::ClientConnection::Answer answer) override {
    conclude(answer.request, challenges_.at(answer.request).examine(answer.result));
  }

  void on(protocol::ErrorMessage refusal) override {
    conclude(*refusal.request, "it failed the test: " + refusal.text);
  }

  void conclude(protocol::RequestId device, std::string error) {
    finding_.tests[static_cast<protocol::DeviceId>(device)] = std::move(error);
    challenges_.erase(device);
    if (challenges_.empty()) finish();
  }

  void on(protocol::ConnectionError connection_error) override {
    finding_.connection_error = std::move(connection_error);
    finish();
  }

  // Before CAPABILITIES, the session's own timeout fires at the same time, with a better message.
  void on_deadline() {
    if (!finding_.capabilities) return;
    const std::string limit = format_interval(options_.deadline);
    if (challenges_.empty())
      return on(protocol::ConnectionError{protocol::ConnectionError::Kind::timed_out,
                                          "the pings were not all answered in " + limit});
    while (!challenges_.empty())
      conclude(challenges_.begin()->first, "timed out (no digests in " + limit + ")");
  }

  void finish() {
    session_.close();
    deadline_.stop();
    done_();
  }

  const ProbeOptions& options_;
  std::function<void()> done_;
  Finding finding_;
  net::Session session_;
  net::Timer deadline_;
  SharedBytes sent_;
  Clock::time_point sent_at_;
  std::map<protocol::RequestId, Challenge> challenges_;
};

}  // namespace

std::vector<Finding> probe_servers(const std::vector<RemoteSettings>& servers,
                                   const ProbeOptions& options) {
  net::Loop loop;
  std::deque<ServerProbe> probes;
  size_t left = servers.size();
  for (const RemoteSettings& server : servers) {
    probes.emplace_back(loop, server, options, [&] {
      if (--left == 0) loop.stop();
    });
  }
  if (left != 0) loop.run();
  std::vector<Finding> findings;
  findings.reserve(probes.size());
  for (ServerProbe& server_probe : probes) findings.push_back(std::move(server_probe).finding());
  return findings;
}

}  // namespace dragon::probe
