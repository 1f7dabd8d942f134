#include "io/walk_runner.h"

#include <algorithm>
#include <bitset>
#include <condition_variable>

#include "base/machine.h"
#include "io/mounts.h"

namespace dragon::walk {
namespace {

// A call is slow if its thread had to wait, and it took this long for each file. A cached stat
// takes about a tenth of that.
constexpr std::chrono::microseconds kSlowTimePerFile{20};
// The storage counts as slow once two of the last four calls were, since a busy processor can make
// one look so. It stays slow until that has not happened for this many calls.
constexpr unsigned kFastCallsMin = 64;
// On slow storage, small batches spread one directory over many threads.
constexpr size_t kSlowBatchSize = 8;
constexpr size_t kFastBatchSize = 64;
// For fast storage, when threads are used only so that calls can time out.
constexpr size_t kFastThreads = 2;
// A walk of a small tree is over before threads would have started.
constexpr u64 kCallsBeforeThreads = 32;

size_t files_in(const Call& call) {
  constexpr size_t kListingInFiles = 4;
  if (const auto* operands = std::get_if<VisitOperands>(&call)) return operands->paths.size();
  if (const auto* files = std::get_if<StatFiles>(&call)) return files->names.size();
  if (const auto* changed = std::get_if<FindChanged>(&call)) return changed->directories.size();
  return kListingInFiles;
}

}  // namespace

// Threads that hang keep this alive.
struct Runner::Shared {
  Shared(const Root& root, WalkSettings settings) : caller(root, std::move(settings)) {}

  void run(PendingCall& pending, Pass pass, Opener& opener, bool began_while_suspect) {
    const WatchedCall::Handler on_timeout = [&] {
      const std::lock_guard lock(mutex);
      hang_detector_for(pending.call).note_timeout(began_while_suspect);
      fail(pending);
    };
    const i64 waits = ThreadUsage::now().waits;
    const Clock::time_point start = Clock::now();
    std::vector<Result> results;
    std::exception_ptr error;
    try {
      results = caller.run(pending.call, pass, opener, &on_timeout);
    } catch (...) {
      error = std::current_exception();
    }
    const bool was_slow = Clock::now() - start > kSlowTimePerFile * files_in(pending.call) &&
                          ThreadUsage::now().waits != waits;

    const std::lock_guard lock(mutex);
    slow_calls = slow_calls << 1 | std::bitset<4>(was_slow ? 1 : 0);
    fast_calls_needed =
        slow_calls.count() >= 2 ? kFastCallsMin : std::max(fast_calls_needed.load(), 1U) - 1;
    fast_batch_size = std::min(2 * fast_batch_size, kFastBatchSize);
    if (!hang_detectors.empty()) hang_detector_for(pending.call).note_answer();
    finish(pending, std::move(results), std::move(error));
  }

  // The rest need the lock.

  void fail(PendingCall& pending) {
    std::vector<Result> failures;
    for (std::string& path : caller.paths_of(pending.call))
      failures.emplace_back(Failure{std::move(path), {InputError::Kind::timed_out}});
    finish(pending, std::move(failures), nullptr);
  }

  void finish(PendingCall& pending, std::vector<Result> results, std::exception_ptr error) {
    if (pending.is_done) return;  // It has timed out.
    pending.results = std::move(results);
    pending.error = std::move(error);
    pending.is_done = true;
    --running;
    has_news = true;
    changed.notify_one();
  }

  HangDetector& hang_detector_for(const Call& call) {
    if (hang_detectors.empty()) mounts = MountTable::read();
    const std::vector<std::string> paths = caller.paths_of(call);
    const Root& root = caller.root();
    const Mount* const mount = mounts.containing(
        tidy_directory(root.joined(root.name(), paths.empty() ? "" : paths.front())));
    return hang_detectors[mount != nullptr ? mount->point : ""];
  }

  Caller caller;
  // Changed only under the lock.
  std::atomic<unsigned> fast_calls_needed = 0;
  std::atomic<size_t> fast_batch_size = 1;  // It starts low, since the storage may be slow.
  std::atomic<size_t> running = 0;

  std::mutex mutex;
  std::condition_variable changed;
  std::bitset<4> slow_calls;  // The last four.
  bool has_news = false;
  bool is_cancelled = false;
  MountTable mounts;
  std::map<std::string, HangDetector> hang_detectors;  // By mount point. Empty until a timeout.
};

// A walk may use an eighth of the process's descriptors.
Runner::Runner(const Root& root, WalkSettings settings)
    : shared_(std::make_shared<Shared>(root, std::move(settings))),
      opener_(shared_->caller.root()),
      threads_max_(std::min<size_t>(affordable_io_threads(raise_descriptor_limit() / 8),
                                    shared_->caller.settings().threads.max)),
      threads_(root) {}

const Caller& Runner::caller() const { return shared_->caller; }

bool Runner::is_storage_slow() const { return shared_->fast_calls_needed != 0 && threads_max_ > 1; }

size_t Runner::cached_threads() const {
  if (calls_started_ < kCallsBeforeThreads) return 1;
  return std::min<size_t>(caller().settings().threads.cached, threads_max_);
}

size_t Runner::batch_size() const {
  return is_storage_slow() ? kSlowBatchSize : shared_->fast_batch_size.load();
}

size_t Runner::free_threads() const {
  const size_t threads = is_storage_slow()
                             ? threads_max_
                             : std::max(cached_threads(), std::min(threads_max_, kFastThreads));
  return threads - std::min(threads, shared_->running.load());
}

void Runner::start(const std::shared_ptr<PendingCall>& pending, Pass pass) {
  pending->is_started = true;
  ++calls_started_;
  std::unique_lock lock(shared_->mutex);
  ++shared_->running;
  const HangDetector detector =
      shared_->hang_detectors.empty() ? HangDetector() : shared_->hang_detector_for(pending->call);
  if (detector.is_hung()) return shared_->fail(*pending);
  lock.unlock();

  if (!uses_threads()) return shared_->run(*pending, pass, opener_, false);
  threads_.run([shared = shared_, pending, pass, detector](Opener& opener) {
    shared->run(*pending, pass, opener, detector.is_suspect());
  });
}

void Runner::wait() {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait(lock, [&] { return shared_->has_news || shared_->is_cancelled; });
  if (shared_->is_cancelled) throw Cancellation::Cancelled();
  shared_->has_news = false;
}

void Runner::cancel() {
  const std::lock_guard lock(shared_->mutex);
  shared_->is_cancelled = true;
  shared_->changed.notify_one();
}

}  // namespace dragon::walk
