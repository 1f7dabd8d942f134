#include "sim/fake_workers.h"

#include <algorithm>
#include <cmath>

#include "engine/workers/cpu/cpu_worker.h"

namespace dragon::test {
namespace {

using namespace std::chrono_literals;

TaskResult execute(const TaskPtr& task, bool lies) {
  TaskResult result = run_on_this_thread(task, levels_under_test().back());
  result.processor_time = {};  // The only field that the seed does not determine.
  for (SpanResult& span : result.spans) {
    for (Pieces& pieces : span.by_spec) {
      if (lies && !pieces.digests.empty()) ++pieces.digests.back();
    }
  }
  return result;
}

// Hands `bytes` to either end of a connection, in the pieces that it asks for.
template <class Connection, class Handler>
void feed(Connection& connection, std::span<const u8> bytes, Handler handle) {
  while (!bytes.empty()) {
    const size_t count = std::min(bytes.size(), connection.room().size());
    std::copy_n(bytes.begin(), count, connection.room().begin());
    bytes = bytes.subspan(count);
    handle(connection.received(count));
  }
}

BufferPool& part_pool() {
  static BufferPool pool(limits::kPartBytes);
  return pool;
}

}  // namespace

double World::some(double least, double most) {
  return least * std::pow(most / least, std::uniform_real_distribution()(random));
}

FakeDevice::FakeDevice(World& world, WorkerKind kind, const Faults& faults)
    : world_(world), faults_(faults), speed_(world.some(1e4, 1e6)) {
  const bool is_cpu = kind == WorkerKind::cpu;
  const Abilities abilities{is_cpu ? AlgorithmSet().set() : protocol::network_algorithms(), is_cpu,
                            2, is_cpu ? 4U : 0U};
  world.events.emplace_back(event::Joined{this, {std::string(name_of(kind)), kind, abilities}});
  world.events.emplace_back(event::SearchEnded{kind});
}

// A device may still answer after it has been reported lost.
void FakeDevice::submit(TaskPtr task) {
  const Seconds stall(world_.happens(faults_.stall) ? world_.some(0.5, 20) : 0);
  free_at_ = std::max(free_at_, world_.timeline.now()) +
             ticks(stall + Seconds(static_cast<double>(task->bytes) / speed_));
  if (world_.happens(faults_.crash)) world_.events.emplace_back(event::Lost{this, "crashed"});
  const WorkerEvent answer =
      world_.happens(faults_.refusal)
          ? WorkerEvent(event::Failed{this, task->id, RetryReason::failed, "refused"})
      : world_.happens(faults_.damage)
          ? WorkerEvent(event::Failed{this, task->id, RetryReason::transient, "out of memory"})
          : event::Finished{this, execute(task, faults_.lies)};
  for (int copies = world_.happens(faults_.doubling) ? 2 : 1; copies != 0; --copies) {
    const Seconds lateness(world_.happens(faults_.lateness) ? world_.some(0.1, 10) : 0);
    world_.timeline.at(free_at_ + ticks(lateness),
                       [this, answer] { world_.events.push_back(answer); });
  }
}

struct FakeServer::Link {
  explicit Link(Clock::time_point now) : client({}, now) {}

  protocol::ClientConnection client;
  protocol::ServerConnection server{part_pool()};
  std::map<protocol::RequestId, TaskId> tasks;
  protocol::RequestId next_id = 0;
  std::array<Clock::time_point, 2> free_at{};  // Each way.
  u64 bytes_in = 0;
  u64 bytes_out = 0;
};

FakeServer::FakeServer(World& world, const Faults& faults)
    : world_(world),
      faults_(faults),
      speed_(world.some(1e4, 1e6)),
      latency_(world.some(1e-4, 0.05)) {
  if (world.happens(faults.crash)) down_until_ += ticks(Seconds(world.some(1, 40)));
  set_sought(true);
  world.timeline.after({}, [this] { connect(); });
}

void FakeServer::submit(TaskPtr task) {
  if (!has_joined_) return;
  const protocol::RequestId id = link_->next_id++;
  link_->tasks[id] = task->id;
  link_->client.expect(id, task);
  protocol::Packet data;
  for (const Span& span : task->spans)
    data.insert(data.end(), span.inline_data->begin(), span.inline_data->end());
  const std::vector<protocol::SpanSource> sources(task->spans.size());
  send(link_, Way::up,
       protocol::RequestEncoder(id, 0, *task, sources).next_frame(data, protocol::Packing::none));
}

void FakeServer::connect() {
  if (world_.timeline.now() < down_until_) return lose("refused");
  link_ = std::make_shared<Link>(world_.timeline.now());
  tick(link_);
}

void FakeServer::lose(const std::string& cause) {
  link_.reset();
  world_.timeline.after(backoff_.note_failure() + latency_, [this] { connect(); });
  set_sought(!backoff_.is_offline());
  if (std::exchange(has_joined_, false)) world_.events.emplace_back(event::Lost{this, cause});
}

void FakeServer::set_sought(bool is_sought) {
  if (std::exchange(is_sought_, is_sought) == is_sought) return;
  if (is_sought && world_.servers_sought++ == 0)
    world_.events.emplace_back(event::SearchBegan{WorkerKind::remote});
  if (!is_sought && --world_.servers_sought == 0)
    world_.events.emplace_back(event::SearchEnded{WorkerKind::remote, "none"});
}

void FakeServer::tick(const LinkPtr& link) {
  if (link != link_) return;
  try {
    link->client.tick(world_.timeline.now(), link->bytes_in, link->bytes_out);
  } catch (const protocol::ConnectionError& connection_error) {
    return lose(connection_error.text());
  }
  for (const protocol::Packet& packet : link->client.take_output()) send(link, Way::up, packet);
  world_.timeline.after(250ms, [this, link] { tick(link); });
}

void FakeServer::send(const LinkPtr& link, Way way, const protocol::Packet& packet) {
  Bytes bytes;
  for (const SharedBytes& piece : packet)
    bytes.insert(bytes.end(), piece.bytes.begin(), piece.bytes.end());
  const bool is_request = way == Way::up && bytes.size() > 100;
  if (world_.happens(faults_.damage)) {
    const size_t at = world_.random() % bytes.size();
    bytes[at] ^= static_cast<u8>(1 << world_.random() % 8);
    if (world_.checksums_miss_damage && at >= 16) {
      const Bytes crc =
          reference_digest(Algorithm::crc32, std::span(bytes).subspan(16, bytes.size() - 20));
      std::reverse_copy(crc.begin(), crc.end(), bytes.end() - 4);
    }
  }
  Clock::time_point& free_at = link->free_at[static_cast<size_t>(way)];
  free_at = std::max(free_at, world_.timeline.now()) +
            ticks(Seconds(static_cast<double>(bytes.size()) / speed_));
  world_.timeline.at(free_at + ticks(latency_ / 2),
                     [this, link, way, is_request, bytes = std::move(bytes)] {
                       if (link != link_) return;
                       link->bytes_out += is_request ? bytes.size() : 0;
                       way == Way::up ? server_reads(link, bytes) : client_reads(link, bytes);
                     });
}

void FakeServer::client_reads(const LinkPtr& link, std::span<const u8> bytes) try {
  link->bytes_in += bytes.size();
  feed(link->client, bytes, [&](protocol::ClientConnection::Event event) {
    if (std::holds_alternative<protocol::Capabilities>(event)) {
      has_joined_ = true;
      backoff_.note_connection();
      world_.events.emplace_back(event::Joined{
          this,
          {"server", WorkerKind::remote, {protocol::network_algorithms(), false, 4, 4}, latency_}});
      set_sought(false);
    } else if (auto* answer = std::get_if<protocol::ClientConnection::Answer>(&event)) {
      backoff_.note_success();
      world_.events.emplace_back(event::Finished{this, std::move(answer->result)});
    } else if (const auto* error = std::get_if<protocol::ErrorMessage>(&event)) {
      const RetryReason reason = error->code == protocol::ErrorCode::damaged
                                     ? RetryReason::transient
                                     : RetryReason::failed;
      world_.events.emplace_back(
          event::Failed{this, link->tasks.at(*error->request), reason, error->text});
    }
  });
} catch (const protocol::ConnectionError& connection_error) {
  lose(connection_error.text());
}

void FakeServer::server_reads(const LinkPtr& link, std::span<const u8> bytes) try {
  feed(link->server, bytes, [&](protocol::ServerConnection::Event event) {
    if (std::holds_alternative<protocol::Hello>(event)) {
      link->server.welcome();
      send(link, Way::down, encode(protocol::Capabilities{.window_requests = 1}));
    } else if (std::holds_alternative<protocol::ServerConnection::RequestHeader>(event)) {
      link->server.admit();
    } else if (auto* request = std::get_if<protocol::Request>(&event)) {
      serve(link, std::move(*request));
    } else if (const auto* error = std::get_if<protocol::ErrorMessage>(&event)) {
      send(link, Way::down, encode(*error));
    } else if (const auto* ping = std::get_if<protocol::ServerConnection::Ping>(&event)) {
      send(link, Way::down, protocol::make_packet(protocol::FrameType::pong, {}, {ping->payload}));
    }
  });
} catch (const protocol::Malformed& error) {
  lose(error.what());
}

void FakeServer::serve(const LinkPtr& link, protocol::Request request) {
  const Clock::time_point now = world_.timeline.now();
  if (world_.happens(faults_.crash)) {
    down_until_ = now + ticks(Seconds(world_.some(0.01, 100)));
    throw protocol::Malformed("crashed");
  }
  if (world_.happens(faults_.stall)) link->free_at[1] = now + ticks(Seconds(world_.some(0.5, 20)));
  const auto task = std::make_shared<const Task>(std::move(request.task));
  const protocol::Packet answer =
      world_.happens(faults_.refusal)
          ? encode(protocol::ErrorMessage{protocol::ErrorCode::failed, "refused", request.id})
          : protocol::encode_response(request.id, 0, *task->recipe, execute(task, faults_.lies),
                                      {});
  for (int copies = world_.happens(faults_.doubling) ? 2 : 1; copies != 0; --copies) {
    const Seconds lateness(world_.happens(faults_.lateness) ? world_.some(0.1, 100) : 0);
    world_.timeline.after(lateness, [this, link, answer] { send(link, Way::down, answer); });
  }
}

}  // namespace dragon::test
