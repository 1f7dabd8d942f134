#include "io/background_walk.h"

#include <condition_variable>

#include "io/walk_codec.h"

namespace dragon::walk {

// A thread that hangs keeps this alive.
class BackgroundWalk::Shared {
 public:
  Shared(const Root& root, WalkSettings settings) : cursor_(root, std::move(settings)) {}

  void add(std::vector<Input> inputs) {
    const std::lock_guard lock(mutex_);
    for (Input& input : inputs) {
      const size_t bytes = owned_bytes_of(input);
      inputs_.push(std::move(input), bytes);
    }
    work_added_.notify_one();
  }

  bool has_room() {
    const std::lock_guard lock(mutex_);
    return !inputs_.is_full();
  }

  Output take() {
    std::unique_lock lock(mutex_);
    output_added_.wait(lock, [&] { return is_cancelled_ || error_ || !outputs_.empty(); });
    if (is_cancelled_) throw Cancellation::Cancelled();
    if (outputs_.empty()) std::rethrow_exception(error_);
    if (outputs_.is_full()) work_added_.notify_one();
    return outputs_.pop();
  }

  void start_second_pass() {
    const std::lock_guard lock(mutex_);
    wants_second_pass_ = true;
    work_added_.notify_one();
  }

  void cancel() {
    cursor_.cancel();
    const std::lock_guard lock(mutex_);
    is_cancelled_ = true;
    work_added_.notify_one();
    output_added_.notify_one();
  }

  void run() try {
    for (std::unique_lock lock(mutex_);;) {
      work_added_.wait(lock, [&] { return is_cancelled_ || (has_work() && !outputs_.is_full()); });
      if (is_cancelled_) return;
      if (wants_second_pass_) cursor_.start_second_pass();
      while (!inputs_.empty() && cursor_.wants_operands()) cursor_.add(inputs_.pop());
      lock.unlock();
      std::optional<Output> output = cursor_.next();
      lock.lock();
      if (!output && cursor_.is_in_second_pass()) {
        wants_second_pass_ = false;
        output = EndOfRun{};
      }
      if (!output) continue;
      const size_t bytes = owned_bytes_of(*output);
      outputs_.push(std::move(*output), bytes);
      output_added_.notify_one();
    }
  } catch (...) {
    const std::lock_guard lock(mutex_);
    error_ = std::current_exception();
    output_added_.notify_one();
  }

 private:
  bool has_work() const { return !cursor_.empty() || !inputs_.empty() || wants_second_pass_; }

  Cursor cursor_;  // Only run() uses it, apart from cancelling.

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable work_added_;
  std::condition_variable output_added_;
  SpillQueue<Input> inputs_;
  SpillQueue<Output> outputs_;
  bool wants_second_pass_ = false;
  bool is_cancelled_ = false;
  std::exception_ptr error_;
};

BackgroundWalk::BackgroundWalk(const Root& root, WalkSettings settings)
    : shared_(std::make_shared<Shared>(root, std::move(settings))), thread_(root) {
  thread_.run([shared = shared_](Opener& /*opener*/) { shared->run(); });
}

bool BackgroundWalk::has_room() const { return shared_->has_room(); }

void BackgroundWalk::add_run(std::vector<Input> inputs) {
  inputs.emplace_back(EndOfRun{inputs.size()});
  shared_->add(std::move(inputs));
}

Output BackgroundWalk::next() { return shared_->take(); }

void BackgroundWalk::start_second_pass() { shared_->start_second_pass(); }

void BackgroundWalk::cancel() { shared_->cancel(); }

}  // namespace dragon::walk
