#include "engine/load/loader.h"

#include <algorithm>
#include <bit>

#include "engine/load/buffer_cache.h"
#include "engine/load/device_queue.h"
#include "engine/load/run_operation.h"

namespace dragon {
namespace {

using namespace std::chrono_literals;

// Events are passed on in batches, since waking the engine for each small file would cost more than
// reading it. A batch goes once it is this old or this large, or when its device falls idle.
constexpr auto kEventDelayMax = 2ms;
constexpr u64 kEventBytesMax = 1 * kMiB;
// After this much work from the page cache, workers read a device's files for themselves again.
// Each time that turns out wrong, the amount doubles.
constexpr u64 kCachedWorkMin = 16 * kMiB;
constexpr u64 kCachedWorkMax = 64 * kGiB;
// Buffers are freed once nothing has been loaded for this long.
constexpr auto kBufferLifetime = 2s;

std::string cause_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
}

std::shared_ptr<OpenFile> take_file(Operation& operation) {
  if (auto* read = std::get_if<operation::Read>(&operation)) return std::move(read->file);
  if (auto* close = std::get_if<operation::Close>(&operation)) return std::move(close->file);
  return nullptr;
}

}  // namespace

class Loader::Shared : public std::enable_shared_from_this<Shared> {
 public:
  struct Queue {
    Device& device;
    DeviceQueue requests;
    HangDetector hang_detector{};
    u64 cached_work = 0;  // Since the last read from the device itself.
    u64 cached_work_needed = kCachedWorkMin;
  };

  Shared(std::shared_ptr<Storage> storage, const Settings& settings, Hooks hooks,
         IoThreads& threads)
      : storage_(std::move(storage)),
        operations_max_(std::min<size_t>(affordable_io_threads(settings.descriptors_max),
                                         limits::kIoThreadsMax)),
        buffers_(settings.memory_bytes),
        hooks_(std::move(hooks)),
        threads_(&threads),
        budget_(settings.memory_bytes) {}

  // Runs `change` under the lock, and then starts whatever has become possible.
  template <class Change>
  void update(Change change) {
    Lock lock(*this);
    change(Clock::now());
    for (auto& [device, queue] : queues_) start_operations(queue);
    flush_events();
  }

  // The next four need the lock.
  std::map<const Device*, Queue>& queues() { return queues_; }

  Queue& queue_for(Device& device) {
    if (const auto found = queues_.find(&device); found != queues_.end()) return found->second;
    const StorageSettings& settings = storage_->settings();
    // One device never gets all the threads, since it may hang.
    const size_t open_files_max = std::max<size_t>(operations_max_ / 2, 1);
    // Under --rate, a read should still take only a moment, and all those in flight half a second.
    const u64 rate = settings.rate != 0 ? settings.rate : kUnlimited;
    const u64 request_bytes_max =
        std::clamp(std::bit_floor(rate / 32), limits::kBlockBytesMin, kLoadBlockBytesMax);
    const auto depth_max =
        static_cast<unsigned>(std::clamp<u64>(rate / 2 / request_bytes_max, 1, open_files_max));
    const DeviceQueue::Settings queue{
        DepthPolicy::Settings::for_device(device.info(), settings.readers, depth_max),
        device.info().kind == DeviceKind::rotational, request_bytes_max, open_files_max};
    return queues_.emplace(&device, Queue{device, {queue, budget_, events_}}).first->second;
  }

  void free_buffers_if_idle(Clock::time_point now) {
    if (now - last_finished_ > kBufferLifetime) buffers_.free_idle();
  }

  // The owner of all the bytes in a span that was loaded is a Lease.
  void exclude_from_budget(const Span& span) {
    if (span.mode != ReadMode::loaded) return;
    for (const SharedBytes& piece : span.inline_data.value())
      stop_counting(*static_cast<const Lease*>(piece.owner.get()));
  }

  void shut_down() {
    const Lock lock(*this);
    threads_ = nullptr;
    hooks_ = {[](const auto& /*events*/) {}, [](const auto& /*error*/) {}};
    // Buffers keep this object alive, so it must let go of them, and of the engine's inbox.
    for (auto& [device, queue] : queues_) queue.requests.cancel({}, {kUnlimited, kUnlimited});
    events_.clear();
  }

 private:
  // A buffer's last owner may free it while holding the lock, so the mutex is recursive. Such a
  // buffer is accounted for only when the outermost Lock ends, since a queue may be in mid-change.
  class Lock {
   public:
    explicit Lock(Shared& shared) : shared_(shared), guard_(shared.mutex_) {
      ++shared_.lock_depth_;
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() {
      if (shared_.lock_depth_ == 1) shared_.account_for_freed_buffers();
      --shared_.lock_depth_;
    }

   private:
    Shared& shared_;
    std::lock_guard<std::recursive_mutex> guard_;
  };

  // A buffer in use.
  struct Lease {
    Lease(std::shared_ptr<Shared> owner, Queue& of_queue, const operation::Read& read)
        : shared(std::move(owner)),
          queue(of_queue),
          load(read.load),
          bytes(read.buffer_bytes),
          buffer(shared->buffers_.take(bytes)) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
      shared->buffers_.give_back(std::move(buffer));
      const Lock lock(*shared);
      shared->stop_counting(*this);
    }

    std::shared_ptr<Shared> shared;
    Queue& queue;
    mutable LoadPtr load;  // Null once the budget no longer counts the buffer. It needs the lock.
    u64 bytes;
    Buffer buffer;
  };

  struct FreedBuffer {
    Queue* queue;
    LoadPtr load;
    u64 bytes;
  };

  struct Started {
    Operation operation;
    bool began_while_suspect;
  };

  void stop_counting(const Lease& lease) {
    if (lease.load) freed_.push_back({&lease.queue, std::exchange(lease.load, {}), lease.bytes});
  }

  void account_for_freed_buffers() {
    while (!freed_.empty()) {
      for (const auto& [queue, load, bytes] : std::exchange(freed_, {}))
        queue->requests.free_buffer(*load, bytes);
      for (auto& [device, queue] : queues_) {
        if (queue.requests.awaits_memory()) start_operations(queue);
      }
    }
  }

  std::optional<Started> next_operation(Queue& queue) {
    if (threads_ == nullptr) return {};
    if (queue.hang_detector.is_hung()) {
      queue.requests.fail_all();
      return {};
    }
    if (queue.device.is_cached()) queue.requests.return_loads();
    // An idle device gets a thread even past the limit, so that hung devices cannot stop it.
    if (operations_ >= operations_max_ && !queue.requests.is_idle()) return {};
    std::optional<Operation> operation = queue.requests.next(Clock::now());
    if (!operation) return {};
    ++operations_;
    return Started{std::move(*operation), queue.hang_detector.is_suspect()};
  }

  void start_operations(Queue& queue) try {
    while (std::optional<Started> started = next_operation(queue)) {
      threads_->run([self = shared_from_this(), &queue, first = std::move(*started)](
                        Opener& opener) mutable { self->work(queue, std::move(first), opener); });
    }
  } catch (const std::exception& error) {
    hooks_.on_failure(cause_of(error));
  }

  // A thread goes on with the queue's next operation, if there is one.
  void work(Queue& queue, Started first, Opener& opener) try {
    for (std::optional<Started> started = std::move(first); started;) {
      Operation& operation = started->operation;
      std::shared_ptr<OpenFile> file = take_file(operation);
      const auto* const read = std::get_if<operation::Read>(&operation);
      const auto lease = read != nullptr && read->range
                             ? std::make_shared<const Lease>(shared_from_this(), queue, *read)
                             : nullptr;
      bool has_timed_out = false;
      const WatchedCall::Handler on_timeout = [&] {
        update([&](Clock::time_point now) {
          if (std::exchange(has_timed_out, true)) return;
          --operations_;
          queue.hang_detector.note_timeout(started->began_while_suspect);
          queue.requests.time_out(operation, now);
        });
      };
      OperationResult result =
          run_operation(operation, std::move(file), lease ? lease->buffer.bytes() : std::span<u8>(),
                        {queue.device, storage_->settings(), opener, on_timeout});
      result.bytes.owner = lease;

      const Lock lock(*this);
      if ((lease && !result.was_skipped) || has_timed_out) queue.hang_detector.note_answer();
      if (!has_timed_out) finish(queue, operation, std::move(result));
      started = next_operation(queue);
      start_operations(queue);
      if (queue.requests.is_idle() || event_bytes_ >= kEventBytesMax ||
          last_finished_ - last_flush_ >= kEventDelayMax)
        flush_events();
    }
  } catch (const std::exception& error) {
    const Lock lock(*this);
    hooks_.on_failure(cause_of(error));
  }

  void finish(Queue& queue, const Operation& operation, OperationResult result) {
    --operations_;
    last_finished_ = Clock::now();
    event_bytes_ += result.bytes.bytes.size();
    if (result.bytes.owner) note_cache_use(queue, result);
    queue.requests.finish(operation, std::move(result), last_finished_);
  }

  void note_cache_use(Queue& queue, const OperationResult& result) const {
    if (!result.was_cached || queue.device.is_cached()) {
      queue.cached_work = 0;
      return;
    }
    queue.cached_work += work_of(result.bytes.bytes.size(), result.opened_file);
    if (queue.cached_work < queue.cached_work_needed ||
        !storage_->may_use_cache(queue.device.info()))
      return;
    queue.cached_work_needed = std::min(2 * queue.cached_work_needed, kCachedWorkMax);
    queue.device.set_cached(true);
  }

  void flush_events() {
    if (events_.empty()) return;
    event_bytes_ = 0;
    last_flush_ = last_finished_;
    hooks_.on_events(std::exchange(events_, {}));
  }

  const std::shared_ptr<Storage> storage_;
  const size_t operations_max_;
  BufferCache buffers_;

  std::recursive_mutex mutex_;  // Guards the rest.
  unsigned lock_depth_ = 0;
  Hooks hooks_;
  IoThreads* threads_;  // Null once the Loader is gone.
  LoadBudget budget_;
  std::vector<LoaderEvent> events_;
  std::map<const Device*, Queue> queues_;
  std::vector<FreedBuffer> freed_;
  size_t operations_ = 0;
  u64 event_bytes_ = 0;
  Clock::time_point last_finished_;
  Clock::time_point last_flush_;
};

Loader::Loader(const std::shared_ptr<Storage>& storage, const Settings& settings, Hooks hooks)
    : storage_(storage),
      devices_(*storage),
      threads_(storage->root()),
      shared_(std::make_shared<Shared>(storage, settings, std::move(hooks), threads_)) {}

Loader::~Loader() { shared_->shut_down(); }

void Loader::load(std::optional<JobId> job, std::vector<LoadRequest> requests,
                  bool more_may_follow) {
  shared_->update([&](Clock::time_point now) {
    for (LoadRequest& request : requests) {
      Device& device = devices_.device_of(*request.file);
      shared_->queue_for(device).requests.add(std::move(request), now);
    }
    if (more_may_follow) return;
    for (auto& [device, queue] : shared_->queues()) queue.requests.stop_gathering(job);
  });
}

void Loader::examine(operation::Examine examination) {
  Device& device = devices_.device_of(*examination.file);
  shared_->update([&](Clock::time_point /*now*/) {
    shared_->queue_for(device).requests.add(std::move(examination));
  });
}

void Loader::cancel(const LoadId& first, const LoadId& last) {
  shared_->update([&](Clock::time_point /*now*/) {
    for (auto& [device, queue] : shared_->queues()) queue.requests.cancel(first, last);
  });
}

void Loader::stop(JobId job) {
  shared_->update([&](Clock::time_point /*now*/) {
    for (auto& [device, queue] : shared_->queues()) {
      queue.requests.stop(job);
      queue.device.wake_cancelled();
    }
  });
}

void Loader::exclude_from_budget(const std::vector<TaskPtr>& tasks) {
  shared_->update([&](Clock::time_point /*now*/) {
    for (const TaskPtr& task : tasks) {
      for (const Span& span : task->spans) shared_->exclude_from_budget(span);
    }
  });
}

Clock::time_point Loader::poll() {
  Clock::time_point wakeup = Clock::time_point::max();
  shared_->update([&](Clock::time_point now) {
    shared_->free_buffers_if_idle(now);
    // A time that has passed is acted on by this update, or when an operation ends.
    for (const auto& [device, queue] : shared_->queues()) {
      if (queue.requests.next_wakeup() > now)
        wakeup = std::min(wakeup, queue.requests.next_wakeup());
    }
  });
  return wakeup;
}

std::vector<DeviceStats> Loader::stats() const {
  std::vector<DeviceStats> stats;
  for (DeviceInfo& info : storage_->devices()) stats.push_back({std::move(info), {}});
  shared_->update([&](Clock::time_point now) {
    for (const auto& [device, queue] : shared_->queues()) {
      const auto has_key = [key = device->info().key](const DeviceStats& entry) {
        return entry.info.key == key;
      };
      std::ranges::find_if(stats, has_key)->queue = queue.requests.stats(now);
    }
  });
  return stats;
}

}  // namespace dragon
