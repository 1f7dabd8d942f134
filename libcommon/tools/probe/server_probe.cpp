#include "tools/probe/server_probe.h"

#include <algorithm>

#include "base/random.h"

namespace dragon::probe {

ServerProbe::ServerProbe(net::Loop& loop, const RemoteSettings& server, const ProbeOptions& options,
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

Finding ServerProbe::take_finding() {
  std::ranges::sort(finding_.round_trips);
  return std::move(finding_);
}

void ServerProbe::on(protocol::Capabilities capabilities) {
  if (!std::exchange(finding_.capabilities, std::move(capabilities))) ping();
}

void ServerProbe::ping() {
  sent_ = share(random_bytes(sizeof(u64)));
  sent_at_ = Clock::now();
  session_.ping(sent_);
}

void ServerProbe::on(const protocol::ClientConnection::Echo& echo) {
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

void ServerProbe::challenge(const protocol::DeviceStatus& device) {
  const AlgorithmSet algorithms = device.abilities.algorithms & protocol::network_algorithms();
  const TaskPtr task =
      challenges_.try_emplace(device.id, device.id, algorithms).first->second.task();
  const protocol::SpanSource source;
  protocol::RequestEncoder encoder(device.id, device.id, *task, {&source, 1});
  session_.request(device.id, task,
                   {encoder.next_frame(*task->spans[0].inline_data, protocol::Packing::none)});
}

void ServerProbe::on(protocol::ClientConnection::Answer answer) {
  conclude(answer.request, challenges_.at(answer.request).examine(answer.result));
}

void ServerProbe::on(protocol::ErrorMessage refusal) {
  conclude(*refusal.request, "it failed the test: " + refusal.text);
}

void ServerProbe::conclude(protocol::RequestId device, std::string error) {
  finding_.tests[static_cast<protocol::DeviceId>(device)] = std::move(error);
  challenges_.erase(device);
  if (challenges_.empty()) finish();
}

void ServerProbe::on(protocol::ConnectionError connection_error) {
  finding_.connection_error = std::move(connection_error);
  finish();
}

// Before CAPABILITIES, the session's own timeout fires at the same time, with a better message.
void ServerProbe::on_deadline() {
  if (!finding_.capabilities) return;
  const std::string limit = format_interval(options_.deadline);
  if (challenges_.empty())
    return on(protocol::ConnectionError{protocol::ConnectionError::Kind::timed_out,
                                        "the pings were not all answered in " + limit});
  while (!challenges_.empty())
    conclude(challenges_.begin()->first, "timed out (no digests in " + limit + ")");
}

void ServerProbe::finish() {
  session_.close();
  deadline_.stop();
  done_();
}

}  // namespace dragon::probe
