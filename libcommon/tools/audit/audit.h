// One run of dragon-audit: compares the tree with the ledger, then reads urgent files and the
// longest unverified ones until --for expires. It runs on the calling thread.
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

  // Whether `--accept scope` applies to the path.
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
  // Called for each file that leaves no finding in the ledger, and each unreadable directory.
  std::function<void(FileStatus, const std::string& path, const std::string& detail)>
      on_file_status;
  std::function<void(const Progress&)> on_tick;
  FileFilter is_own_output;  // Left out of the audit.
};

// Throws Error, with nothing changed, if the root is absent or has become empty.
void audit(Ledger& ledger, const AuditSettings& settings, const AuditEvents& events, Log& log);

// Milliseconds since 1970, the unit of the ledger's times.
i64 milliseconds_now();

}  // namespace dragon::audit
