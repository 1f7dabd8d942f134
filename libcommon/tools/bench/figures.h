// What a benchmark has measured.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "model/device_info.h"

namespace dragon::bench {

// One timed run of a stage.
struct Sample {
  u64 bytes = 0;
  Seconds time{};
  Seconds processor_time{};  // This machine's.
};

struct Spread {
  static Spread of(std::vector<double> values) {
    std::ranges::sort(values);
    return {values[values.size() / 2], values.front(), values.back()};
  }

  double median = 0;
  double least = 0;
  double most = 0;
};

struct Figure {
  static Figure absent(std::string reason) { return {.absence = std::move(reason)}; }
  static Figure of(const std::vector<Sample>& samples);
  // Warms up until a run lasts about `length`, and then takes five samples. `run` is given a number
  // of bytes, and may process more.
  static Figure measure(Seconds length, const std::function<Sample(u64 bytes)>& run);

  double rate() const { return bytes_per_second ? bytes_per_second->median : 0; }

  std::optional<Spread> bytes_per_second{};
  double cost = 0;  // This machine's processor seconds for each byte.
  std::string absence{};
};

struct NamedFigure {
  std::string name;
  Figure figure;
};

struct GpuFigures {
  std::string name;
  Figure copy;
  Figure kernel;
  Figure both;
  Figure end_to_end;
};

struct SweepPoint {
  u64 bytes;
  Spread seconds;  // One way.
};

struct ServerFigures {
  const Figure& link() const {
    return ucx.bytes_per_second ? ucx : tls.bytes_per_second ? tls : plain;
  }

  std::string name;
  bool is_on_this_machine = false;
  Figure plain{};
  Figure tls{};
  Figure ucx{};
  Figure lz4{};
  Figure read_and_sent{};  // From the page cache.
  std::vector<NamedFigure> devices{};
  Figure end_to_end{};
  std::vector<SweepPoint> sweep{};
  std::string transport{};  // Of the sweep.
};

// Where no recipe is named, figures are for the one that was asked for.
struct Figures {
  std::string recipe;
  bool has_serial_digest = false;
  unsigned threads = 1;
  unsigned processors = 1;
  Figure cache;
  Figure storage;
  std::vector<DeviceStats> devices;  // Those that the storage figure was measured on.
  unsigned readers = 0;
  Figure cpu;
  std::vector<NamedFigure> other_recipes;
  Figure cpu_end_to_end;
  std::vector<GpuFigures> gpus;
  std::string gpu_absence;
  Figure gpus_end_to_end;
  std::vector<ServerFigures> servers;
  Figure end_to_end;  // With all the available workers, as by default.
};

}  // namespace dragon::bench
