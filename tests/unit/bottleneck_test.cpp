#include "engine/bottleneck.h"

#include "support/catch.h"

namespace dragon::test {

TEST_CASE("the bottleneck is the first thing that explains the symptoms") {
  const auto holding = [](size_t cpu, size_t gpu, size_t remote) {
    return std::vector<WorkerStats>{{.info = {.kind = WorkerKind::cpu}, .queued = cpu},
                                    {.info = {.kind = WorkerKind::gpu}, .queued = gpu},
                                    {.info = {.kind = WorkerKind::remote}, .queued = remote}};
  };
  using enum Bottleneck;
  REQUIRE(diagnose({.sink_busy = 0.9, .computing = 1}, holding(9, 0, 0)) == sink);
  REQUIRE(diagnose({.computing = 1, .is_reading = true}, holding(9, 0, 0)) == processors);
  REQUIRE(diagnose({.is_reading = true}, holding(9, 0, 0)) == storage);
  REQUIRE(diagnose({.threads = 4}, holding(0, 8, 2)) == gpus);
  REQUIRE(diagnose({.threads = 4}, holding(0, 0, 2)) == servers);
  REQUIRE(diagnose({.computing = 0.25, .threads = 4}, holding(1, 0, 0)) == serial_digest);
  REQUIRE(diagnose({.awaits_input = true, .threads = 4}, holding(1, 0, 0)) == input);
}

}  // namespace dragon::test
