// The scheduling strategies. Each is a pure function that picks a worker for a task.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/word.h"
#include "model/task.h"

namespace dragon {

// Sending data to a server or a GPU is worthwhile if it takes less than this share of the CPU time
// of hashing it locally. It is below 1 because waking threads costs more than their CPU clocks
// show.
constexpr double kWorthwhileCost = 0.8;

enum class Strategy {
  earliest_finish,
  score,
  weighted_round_robin,
  round_robin,
  least_loaded,
  prefer_local,
};

constexpr std::array<std::string_view, 6> kStrategyNames{"earliest-finish",      "score",
                                                         "weighted-round-robin", "round-robin",
                                                         "least-loaded",         "prefer-local"};

struct Policy {
  Strategy strategy = Strategy::earliest_finish;
  // For prefer_local: the share of a local worker's window that is filled first.
  double local_saturation = 0.8;
  // For score: below this, a task waits.
  double score_threshold = 1;
  // Whether CPU time spent sending data to other workers is taken away from local hashing.
  bool processors_are_scarce = false;
};

// A worker that is able to do the task. Times are in seconds.
struct Candidate {
  bool is_timed() const { return speed > 0; }
  double load() const { return static_cast<double>(queued) / static_cast<double>(window); }

  WorkerId id = 0;
  bool is_local = true;
  bool has_room = false;  // In its window, and in its memory.
  bool had_error = false;
  // Sending it a byte takes more local CPU time than is worthwhile (see kWorthwhileCost), or it is
  // a GPU and the CPU can keep up with the input.
  bool costs_too_much = false;
  // `speed` is in bytes per second, including the transfer. `chain_time` is the seconds per byte of
  // a single long message. Each is 0 until it has been measured.
  double speed = 0;
  double chain_time = 0;
  double latency = 0;
  size_t queued = 0;
  size_t window = 1;
  u64 queued_bytes = 0;
  double turn = 0;  // In a rotation, the lowest is next.
};

struct TaskSize {
  u64 bytes = 0;
  bool is_long = false;
  u64 chain_bytes = 0;  // See Task.
  u64 bytes_left = 0;   // In the whole run, as far as it is known.
};

// The seconds from now until the worker would finish the task. Its speed must be known.
double seconds_to_finish(const Candidate& worker, const TaskSize& task);

// Null if the task should wait, which it never does while all the candidates are idle.
const Candidate* choose(const Policy& policy, std::span<const Candidate> workers,
                        const TaskSize& task);

// How far a task moves its worker back in the rotation.
double turn_taken(const Policy& policy, const Candidate& worker, const TaskSize& task);

}  // namespace dragon
