#include "engine/device_jobs.h"

#include <algorithm>

#include "base/check.h"
#include "base/error.h"
#include "base/limits.h"

namespace dragon {

DeviceJobs::DeviceJobs(Engine& engine, Job::Options options)
    : engine_(engine),
      options_(std::move(options)),
      devices_(engine.storage()),
      inline_(&members_.emplace_back(engine, options_, notifier_)) {
  options_.inline_bytes_in_use = Job::Options().inline_bytes_in_use;
}

void DeviceJobs::submit(QueuedFile file) {
  const Device& device = devices_.device_of(*file.file);
  if (being_filled_.empty() || being_filled_.back()->device != &device) {
    Member* const member = &member_for(device);
    std::erase(being_filled_, member);
    being_filled_.push_back(member);
  }
  Member& member = *being_filled_.back();
  if (member.backlog) return member.for_backlog.push_back(std::move(file));
  member.job.submit(std::move(file.file), nullptr, std::move(file.recipe), file.position);
}

DeviceJobs::Member& DeviceJobs::member_for(const Device& device) {
  Member*& member = by_device_[&device];
  if (member == nullptr) {
    const std::lock_guard lock(mutex_);
    if (is_cancelled_) throw Cancellation::Cancelled();
    member = by_device_.size() <= limits::kDeviceJobsMax
                 ? &members_.emplace_back(engine_, options_, notifier_)
                 : &members_[1 + by_device_.size() % limits::kDeviceJobsMax];
  }
  member->device = &device;
  return *member;
}

// If this fails, files may be lost from the middle of the input, so the sink must not wait for
// them.
void DeviceJobs::flush() try {
  inline_->job.flush();
  for (Member* member : being_filled_) {
    if (member->backlog) {
      member->backlog->add(std::exchange(member->for_backlog, {}));
    } else {
      member->job.flush();
    }
  }
} catch (...) {
  fail(std::current_exception());
}

bool DeviceJobs::wait_for_room(ReadAhead read_ahead) {
  for (Member* member : std::exchange(being_filled_, {})) {
    while (!wait_for_room(*member, read_ahead)) {
    }
  }
  return inline_->job.wait_for_room();
}

// Returns false after a tick, since the device may have turned out to be slow in the meantime.
bool DeviceJobs::wait_for_room(Member& member, ReadAhead read_ahead) {
  const bool goes_on = read_ahead == ReadAhead::always ||
                       (read_ahead == ReadAhead::on_slow_storage && !member.device->is_cached());
  if (goes_on && !member.backlog && !member.job.wait_for_room({})) start_backlog(member);
  return member.backlog ? member.backlog->wait_for_room(!goes_on, kTick)
                        : member.job.wait_for_room(kTick);
}

void DeviceJobs::start_backlog(Member& member) try {
  const std::lock_guard lock(mutex_);
  if (!is_cancelled_) member.backlog.emplace(member.job, std::bind_front(&DeviceJobs::fail, this));
} catch (const SystemError&) {
  // Without another thread, the later devices just wait.
}

// The inline job is closed last, so that its end tells the sink that no more jobs will be opened.
void DeviceJobs::close() {
  flush();
  for (size_t i = members_.size(); i-- != 0;) {
    Member& member = members_[i];
    member.backlog ? member.backlog->close() : member.job.close();
  }
}

void DeviceJobs::cancel_input() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  for (Member& member : members_)
    member.backlog ? member.backlog->cancel() : member.job.cancel_input();
}

void DeviceJobs::stop() {
  cancel_input();
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  for (Member& member : members_) member.job.stop();
}

void DeviceJobs::fail(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  error_ = std::move(error);
  notifier_.notify();
}

JobStatus DeviceJobs::deliver(const std::function<void(FileResult&)>& on_arrival,
                              std::function<void(const FileResult&)> on_result,
                              const std::function<void(const JobStatus&)>& on_status) {
  ResultMerger merger(std::move(on_result));
  std::vector<Member*> members;
  const auto poll = [&](size_t index) {
    Job::News news = members[index]->job.poll(merger.has_room(index), [&](FileResult&& result) {
      if (on_arrival) on_arrival(result);
      merger.add(index, std::move(result));
    });
    if (news.has_ended) merger.end_job(index);
    if (news.status) members[index]->status = *news.status;
    return news;
  };
  members.push_back(inline_);
  merger.add_job();

  for (Seconds idle{};;) {
    // The inline job goes first. Once it has ended or failed, the others have all been opened, and
    // have got whatever came before the failure.
    Job::News first = poll(0);
    {
      const std::lock_guard lock(mutex_);
      for (; members.size() < members_.size(); merger.add_job())
        members.push_back(&members_[members.size()]);
      if (is_stopped_) merger.allow_gaps();
      if (!first.error) first.error = error_;
    }
    for (size_t i = 1; i < members.size(); ++i) poll(i);
    while (first.error && merger.pass_on()) {
    }
    if (first.error) inline_->job.throw_error(first.error);

    const bool has_passed_on = merger.pass_on();
    if (merger.is_done()) return total_status(idle);
    if (first.status) on_status(total_status(idle));
    if (has_passed_on) continue;
    const Clock::time_point start = Clock::now();
    notifier_.wait();
    idle += Clock::now() - start;
  }
}

JobStatus DeviceJobs::total_status(Seconds sink_idle) {
  const std::lock_guard lock(mutex_);
  const JobStatus& latest = std::ranges::max_element(members_, {}, [](const Member& member) {
                              return member.status.time;
                            })->status;
  JobStatus total{.time = latest.time,
                  .has_all_input = inline_->status.has_all_input,
                  .awaits_input = true,
                  .sink_idle = sink_idle,
                  .pool = latest.pool,
                  .devices = latest.devices};
  for (const Member& member : members_) {
    total.bytes_done += member.status.bytes_done;
    total.bytes_total += member.status.bytes_total + (member.backlog ? member.backlog->bytes() : 0);
    total.files_reread += member.status.files_reread;
    total.awaits_input &= member.status.awaits_input;
    total.startup = std::max(total.startup, member.status.startup);
  }
  return total;
}

}  // namespace dragon
