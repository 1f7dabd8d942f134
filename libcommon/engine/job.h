// A sequence of files for an Engine to hash, whose results come back in the same order. One thread,
// the producer, submits the files. Another, or the same one afterwards, takes the results.
// Destroying a job cancels what is left of it, and the engine's other jobs go on.
#pragma once

#include "base/timeouts.h"
#include "engine/engine.h"
#include "engine/journal.h"
#include "engine/link_store.h"
#include "model/work_block.h"

namespace dragon {

class Job {
 public:
  struct Options {
    u64 block_bytes = kBlockBytesDefault;
    Journal* journal = nullptr;      // Used only by the thread that takes the results.
    bool is_recheck = false;         // See Task::is_recheck.
    bool reads_past_errors = false;  // See LoadRequest. It applies to recipes that list chunks.
    // Returns the bytes of the producer's inline data still in use. Called on the engine's thread.
    std::function<size_t()> inline_bytes_in_use = [] { return 0; };
  };

  struct News {
    std::optional<JobStatus> status;  // A new one comes about every kTick, and at the end.
    bool has_ended = false;
    std::exception_ptr error{};  // The engine has failed. Pass this to throw_error().
  };

  // `sink` is notified whenever poll() has something new.
  Job(Engine& engine, const Options& options, Notifier& sink);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { engine_.close_job(id_); }

  // For the producer. None of these blocks. Input reaches the engine only on flush() or close().
  void submit(FilePtr file, RangesPtr ranges, RecipePtr recipe, std::any cookie = {});
  void add(Input input) { batch_.push_back(std::move(input)); }
  void flush();
  void close() { engine_.inbox_->send(event::Inputs{id_, std::move(batch_), true}); }

  // Call before each batch: it blocks while the job is over its memory budget. Returns false once
  // any thread has called cancel_input().
  bool wait_for_room() { return channel_.wait_for_allowance(batches_sent_); }
  // Returns whether wait_for_room() would no longer block.
  bool wait_for_room(Clock::duration timeout) {
    return channel_.wait_for_allowance(batches_sent_, timeout);
  }
  void cancel_input() { channel_.cancel_input(); }
  // For any thread. See event::JobStopped.
  void stop() { engine_.inbox_->send(event::JobStopped{id_}); }

  // For the thread that takes the results. It does not wait. Without `takes_results`, they stay in
  // the job, which soon stops hashing.
  News poll(bool takes_results, const std::function<void(FileResult&&)>& on_result);
  // If the error says that a worker gave wrong results, it first removes them from the journal.
  [[noreturn]] void throw_error(const std::exception_ptr& error);

 private:
  ReadMode mode_for(const File& file, const RangesPtr& ranges);
  void use_journal(Delivery& delivery);
  bool is_as_listed(const File& listed);

  Engine& engine_;
  Journal* journal_;
  JobChannel channel_;
  JobId id_;

  // For the producer.
  std::vector<std::string> shared_directories_;  // Those that servers may read for themselves.
  DeviceFinder devices_;
  RealPaths real_paths_;
  std::vector<Input> batch_;
  u64 batches_sent_ = 0;

  // For the thread that takes the results.
  Opener opener_;
  LinkStore links_;
};

}  // namespace dragon
