#include "tools/dashboard/audit_monitor.h"

#include <fcntl.h>

#include <condition_variable>
#include <mutex>

#include "base/thread.h"
#include "base/timeouts.h"
#include "io/status.h"

namespace dragon::dashboard {
namespace {

// A summary reads every row, and meanwhile the audit cannot shorten its write-ahead log. So the
// pause after each one is this many times as long as it took.
constexpr int kPauseFactor = 20;
constexpr std::chrono::minutes kPauseMax{10};
// Files become overdue while the database stays the same, so it is also read this often.
constexpr std::chrono::minutes kRefreshInterval{1};

// These numbers change whenever the database is written or replaced.
std::vector<i64> change_marks(const std::string& database) {
  std::vector<i64> marks;
  for (const std::string& path : {database, database + "-wal"}) {
    if (const auto status = status_at(AT_FDCWD, path))
      marks.insert(marks.end(), {static_cast<i64>(status->st_ino), status->st_size,
                                 status->st_ctim.tv_sec, status->st_ctim.tv_nsec});
  }
  return marks;
}

AuditState read_audit(const std::string& database, Seconds overdue) try {
  audit::Ledger ledger(database, Database::Access::read);
  return {database, summarise(ledger, overdue), ""};
} catch (const Error& error) {
  return {database, {}, error.cause()};
} catch (const std::bad_alloc&) {
  return {database, {}, "out of memory"};
}

}  // namespace

struct AuditMonitor::Shared {
  void watch(const std::string& database, Seconds overdue) {
    std::vector<i64> marks;
    Clock::time_point next_refresh;
    std::unique_lock lock(mutex);
    while (!is_stopping) {
      const Clock::time_point start = Clock::now();
      busy_since = start;
      // A run that is killed changes no file, so a running one is read again in any case.
      const bool is_due = start >= next_refresh || !state.summary || state.summary->is_running;
      lock.unlock();
      const std::vector<i64> earlier = std::exchange(marks, change_marks(database));
      std::optional<AuditState> fresh;
      if (is_due || marks != earlier) {
        fresh = read_audit(database, overdue);
        next_refresh = start + kRefreshInterval;
      }
      const Clock::duration pause =
          std::max(timeouts().dashboard_probe,
                   std::min<Clock::duration>(kPauseFactor * (Clock::now() - start), kPauseMax));
      lock.lock();
      busy_since.reset();
      if (fresh) state = std::move(*fresh);
      stopped.wait_for(lock, pause, [this] { return is_stopping; });
    }
  }

  std::mutex mutex;
  std::condition_variable stopped;
  bool is_stopping = false;
  AuditState state;
  std::optional<Clock::time_point> busy_since;
};

AuditMonitor::AuditMonitor(const std::string& database, Seconds overdue)
    : shared_(std::make_shared<Shared>()) {
  shared_->state.database = database;
  std::packaged_task<void()> watch(
      [shared = shared_, database, overdue] { shared->watch(database, overdue); });
  ended_ = watch.get_future();
  thread_ = start_thread(std::move(watch));
}

AuditMonitor::~AuditMonitor() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_stopping = true;
  lock.unlock();
  shared_->stopped.notify_one();
  if (ended_.wait_for(timeouts().io_grace) != std::future_status::ready) abandon_thread(thread_);
}

AuditState AuditMonitor::latest() const {
  const std::lock_guard lock(shared_->mutex);
  const Clock::time_point now = Clock::now();
  const Clock::duration wait = now - shared_->busy_since.value_or(now);
  if (wait <= timeouts().audit_summary) return shared_->state;
  return {shared_->state.database, {}, "its storage has not answered for " + format_duration(wait)};
}

}  // namespace dragon::dashboard
