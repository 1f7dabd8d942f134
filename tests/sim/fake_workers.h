// Workers on a fake clock. They compute real results, and a server speaks the real protocol to its
// client; what is fake is time, the link, and everything that goes wrong.
#pragma once

#include <deque>

#include "engine/workers/worker.h"
#include "net/backoff.h"
#include "protocol/client_connection.h"
#include "protocol/server_connection.h"
#include "support/oracle.h"
#include "support/timeline.h"

namespace dragon::test {

struct World {
  bool happens(double chance) { return std::bernoulli_distribution(chance)(random); }
  // A random number from a log-uniform distribution.
  double some(double least, double most);

  Random random;
  Timeline timeline{};
  std::deque<WorkerEvent> events{};
  size_t servers_sought = 0;
  // Plants a bug: corrupted frames get a matching checksum.
  bool checksums_miss_damage = false;
};

// The probability of each fault, for each task.
struct Faults {
  double crash = 0;
  double stall = 0;
  double lateness = 0;
  double doubling = 0;
  double damage = 0;
  double refusal = 0;
  bool lies = false;
};

// A CPU or a GPU.
class FakeDevice final : public Worker {
 public:
  FakeDevice(World& world, WorkerKind kind, const Faults& faults);
  void submit(TaskPtr task) override;

 private:
  World& world_;
  Faults faults_;
  double speed_;
  Clock::time_point free_at_;
};

class FakeServer final : public Worker {
 public:
  FakeServer(World& world, const Faults& faults);
  void submit(TaskPtr task) override;

 private:
  struct Link;
  using LinkPtr = std::shared_ptr<Link>;
  enum class Way { up, down };

  void connect();
  void lose(const std::string& cause);
  void set_sought(bool is_sought);
  void tick(const LinkPtr& link);
  void send(const LinkPtr& link, Way way, const protocol::Packet& packet);
  void client_reads(const LinkPtr& link, std::span<const u8> bytes);
  void server_reads(const LinkPtr& link, std::span<const u8> bytes);
  void serve(const LinkPtr& link, protocol::Request request);

  World& world_;
  Faults faults_;
  double speed_;
  Seconds latency_;
  Clock::time_point down_until_;
  net::Backoff backoff_;
  LinkPtr link_;
  bool has_joined_ = false;
  bool is_sought_ = false;
};

}  // namespace dragon::test
