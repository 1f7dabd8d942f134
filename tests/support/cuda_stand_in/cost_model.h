// How long the stand-in's operations take. A program has a model only if it is linked with
// cost_model.cpp. Its streams then run each operation at once, and only the waits take time.
#pragma once

#include <chrono>
#include <cstddef>

namespace stand_in {

using Time = std::chrono::steady_clock::time_point;

struct Cost {
  enum class Kind { marker, upload, download, kernel };

  Kind kind = Kind::marker;
  std::size_t bytes = 0;
  std::size_t thread_bytes_max = 0;  // The most that one thread of a kernel has loaded.
};

class CostModel {
 public:
  virtual ~CostModel() = default;

  // Returns when the operation will be complete. A device's streams are numbered from 0.
  virtual Time enqueue(int device, std::size_t stream, const Cost& cost) = 0;
  virtual void wait_until(Time time) = 0;
};

inline CostModel* cost_model = nullptr;

}  // namespace stand_in
