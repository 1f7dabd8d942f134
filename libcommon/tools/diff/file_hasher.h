// Hashes the files of one side as they are asked for, and gives their digests in the same order.
#pragma once

#include "engine/run.h"
#include "tools/diff/blocking_queue.h"
#include "tools/diff/exchange.h"

namespace dragon::diff {

class FileHasher final : private OperandSource {
 public:
  explicit FileHasher(u64 chunk_bytes);

  // For one thread. add() may wait, if $TMPDIR is full.
  void add(File file);
  void close() { files_.close(); }

  // For another thread. Returns after close() and the last file. Throws Error, or Cancelled after
  // cancel().
  void run(Engine& engine, const std::function<void(FileRead)>& on_read,
           const std::function<void(const Progress&)>& on_tick);

  // For any thread.
  void cancel() override;

 private:
  std::optional<Operand> next_operand() override;
  bool needs_results() override { return !files_.wait_for_item({}); }
  bool is_on_one_device() const override { return !has_several_devices_; }

  u64 chunk_bytes_;
  BlockingQueue<File> files_;
  std::optional<u64> first_device_;
  std::atomic<bool> has_several_devices_ = false;
  std::atomic<bool> is_cancelled_ = false;
  std::deque<bool> is_small_;  // For each file that the source has taken and not yet submitted.
};

}  // namespace dragon::diff
