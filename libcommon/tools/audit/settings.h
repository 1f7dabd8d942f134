// What one run of dragon-audit is asked to do, and where its news goes.
#pragma once

#include "base/log.h"
#include "engine/run.h"
#include "tools/audit/ledger.h"
#include "tools/audit/rules.h"

namespace dragon::audit {

// One --accept or --accept-missing.
struct Acceptance {
  bool covers(const std::string& file) const {
    return path.empty() || path == file || is_beneath(file, path);
  }

  std::string path;  // Beneath the root. Empty for the root itself.
  bool is_only_for_missing = false;
};

// The time that --for allows.
struct Window {
  Clock::time_point time_at(double share) const { return start + ticks(share * (end - start)); }

  Clock::time_point start;
  Clock::time_point end;
};

struct AuditSettings {
  // What comes before a path of the ledger.
  std::string prefix() const { return root + (root.ends_with('/') ? "" : "/"); }
  std::optional<Clock::time_point> deadline() const {
    return window ? std::optional(window->end) : std::nullopt;
  }
  bool is_time_up() const { return window && Clock::now() >= window->end; }
  // Whether --accept covers the path.
  bool accepts(const std::string& path) const {
    return std::ranges::any_of(accepted, [&](const Acceptance& acceptance) {
      return !acceptance.is_only_for_missing && acceptance.covers(path);
    });
  }

  std::string root;
  WalkSettings walk;
  u64 block_bytes = kBlockBytesDefault;
  WorkerSettings workers;
  FileStatuses failing{FileStatus::corrupt, FileStatus::unreadable, FileStatus::missing};
  std::vector<Acceptance> accepted;
  bool is_quick = false;
  std::optional<Window> window;
  std::optional<double> changed_share_max;  // From 0 to 1.
};

struct AuditEvents {
  // Called for each file that leaves no finding in the ledger, and each unreadable directory.
  std::function<void(FileStatus, const std::string& path, const std::string& detail)>
      on_file_status;
  std::function<void(const Progress&)> on_tick;
  FileFilter is_own_output;  // Left out of the audit.
};

// What the steps of a run have in common.
struct Context {
  Ledger& ledger;
  const AuditSettings& settings;
  const AuditEvents& events;
  Log& log;
  std::string prefix = settings.prefix();
  i64 start = milliseconds_now();
};

}  // namespace dragon::audit
