// Keeps a recent summary of one audit's database. It reads on a thread of its own, so that a large
// database, or one on storage that hangs, delays nothing else. Any thread may call latest().
#pragma once

#include <future>
#include <thread>

#include "tools/audit/summary.h"

namespace dragon::dashboard {

struct AuditState {
  std::string database;
  std::optional<audit::Summary> summary{};
  std::string error = "it has not been read yet";  // If there is no summary.
};

class AuditMonitor {
 public:
  AuditMonitor(const std::string& database, Seconds overdue);
  AuditMonitor(const AuditMonitor&) = delete;
  AuditMonitor& operator=(const AuditMonitor&) = delete;
  ~AuditMonitor();

  AuditState latest() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::future<void> ended_;
  std::jthread thread_;
};

}  // namespace dragon::dashboard
