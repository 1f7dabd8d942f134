// Does for the real Coordinator what an Engine does, but on the calling thread and without a clock.
// It has one job, whose sink takes each delivery at once.
#pragma once

#include "engine/coordinator.h"

namespace dragon::test {

class SimulatedEngine {
 public:
  using Sink = std::function<void(const FileResult&)>;

  SimulatedEngine(const DispatchSettings& settings, const PlanSettings& plan,
                  const MemoryPlan& memory, Sink sink)
      : coordinator_(settings, {}), sink_(std::move(sink)) {
    post(event::JobOpened{kJob, {[plan](const Recipe& /*recipe*/) { return plan; }, memory}});
  }

  void post(Event event) { events_.push_back(std::move(event)); }
  void add(Input input) { post(event::Inputs{kJob, {std::move(input)}}); }
  void close() { post(event::Inputs{kJob, {}, true}); }

  // Handles what has been posted, and all that follows from it. A stat finds each file unchanged.
  void advance(Clock::time_point now) {
    do {
      for (Event& event : std::exchange(events_, {})) coordinator_.handle(std::move(event), now);
      coordinator_.advance(now);
      for (Command& command : coordinator_.take_commands()) {
        if (auto* run = std::get_if<command::RunTask>(&command)) run->worker->submit(run->task);
        if (auto* examine = std::get_if<command::ExamineFile>(&command))
          post(event::FromLoader{{Examined{kJob, examine->file, examine->listed}}});
        if (on_command) on_command(command);
        if (auto* deliver = std::get_if<command::Deliver>(&command)) take(deliver->delivery);
      }
    } while (!events_.empty());
  }

  bool is_done() const { return is_done_; }
  JobStatus status() const { return coordinator_.status_of(kJob, 0); }

  std::function<void(Command&)> on_command;  // For the commands to the Loader.

 private:
  static constexpr JobId kJob = 0;

  void take(const Delivery& delivery) {
    for (const FileResult& result : delivery.results) sink_(result);
    is_done_ = delivery.is_last;
    post(event::Receipt{kJob, delivery.bytes});
  }

  Coordinator coordinator_;
  Sink sink_;
  std::vector<Event> events_;
  bool is_done_ = false;
};

}  // namespace dragon::test
