// One run of dragon-audit: lists the tree against the ledger, and then reads files in the order of
// their need, for as long as it may. It runs on the calling thread.
#pragma once

#include "base/log.h"
#include "engine/run.h"
#include "io/walk.h"
#include "model/work_block.h"
#include "tools/audit/rules.h"

namespace dragon::audit {

struct AuditSettings {
  // What comes before a path of the ledger.
  std::string prefix() const { return root + (root.ends_with('/') ? "" : "/"); }
  bool is_time_up() const { return deadline && Clock::now() >= *deadline; }

  // Whether `--accept scope` takes in the path.
  static bool covers(const std::string& scope, const std::string& path) {
    return scope.empty() || scope == path || is_beneath(path, scope);
  }

  std::string root;
  WalkSettings walk;
  u64 block_bytes = kBlockBytesDefault;
  WorkerSettings workers;
  FileStatuses failing{FileStatus::corrupt, FileStatus::unreadable, FileStatus::missing};
  std::vector<std::string> accepted;  // Beneath the root. An empty one is the root itself.
  bool is_quick = false;
  std::optional<Clock::time_point> deadline;
};

struct AuditEvents {
  // Each file whose class leaves no finding in the ledger, and each directory that cannot be read.
  std::function<void(FileStatus, const std::string& path, const std::string& detail)>
      on_file_status;
  std::function<void(const Progress&)> on_tick;
  FileFilter is_own_output;  // Left out of the audit.
};

// Throws Error, with nothing changed, if the root is absent or has become empty.
void audit(Ledger& ledger, const AuditSettings& settings, const AuditEvents& events, Log& log);

// As the ledger's times are.
i64 milliseconds_now();

}  // namespace dragon::audit
