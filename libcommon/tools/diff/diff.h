// dragon-diff: compares two trees, files or block devices, on this machine or others.
//
//   side server: TreeLister, FileHasher  ==socket or ssh==>  Side  ->  Matcher  ->  Report
//
// The Matcher has a thread of its own, and runs far ahead of the reading so that every disk has
// work. The calling thread takes its results in order, waits for their digests, and prints.
#pragma once

#include "io/output.h"
#include "tools/diff/settings.h"
#include "tools/diff/side_server.h"

namespace dragon::diff {

struct Verdict {
  bool has_differences = false;
  bool is_incomplete = false;  // Something could not be read.
  std::vector<std::string> summary;
};

// `on_tick` is called about every kTick. Throws Error if a side cannot be reached or breaks off,
// after writing the findings so far.
Verdict compare(const Settings& settings, Output& output, Log& log,
                const std::function<void(const Progress&)>& on_tick);

// For a side on the machine of the calling process.
std::unique_ptr<Engine> start_engine(WorkerSettings workers, const Request& request, Log& log);

}  // namespace dragon::diff
