// Reads a source ahead of the engine, so that the progress display learns the job's total size
// early. The first few blocks wait in memory, and the rest in $TMPDIR. It cannot read ahead past a
// block with inline data.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "engine/sources/source.h"
#include "io/spill_file.h"

namespace dragon {

class SizePrescan final : public Source {
 public:
  explicit SizePrescan(Source& inner);
  SizePrescan(const SizePrescan&) = delete;
  SizePrescan& operator=(const SizePrescan&) = delete;
  ~SizePrescan() override;

  const StreamHeader& header() const override { return inner_.header(); }
  std::optional<WorkBlock> next() override;
  void cancel() override;
  size_t bytes_in_use() const override { return inner_.bytes_in_use(); }
  Forecast forecast() const override;

 private:
  void run();
  void stop();
  void hold(WorkBlock block);
  bool spill(const WorkBlock& block);
  WorkBlock read_back();

  Source& inner_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  // What is in memory is older than what is on disk.
  std::deque<WorkBlock> in_memory_;
  SpillFile spill_;
  u64 spill_read_ = 0;
  u64 spill_written_ = 0;
  bool spill_failed_ = false;
  u64 bytes_ahead_ = 0;
  bool ended_ = false;
  bool cancelled_ = false;
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace dragon
