// Lists one storage device on a thread of its own, ahead of the Walk that takes its files in their
// turn. Operands and files wait in $TMPDIR. Belongs to the Walk's thread, except for cancel().
//
// Its work comes in runs: operands that are consecutive in the Walk's input, or one mount point.
#pragma once

#include "io/walk_cursor.h"

namespace dragon::walk {

class BackgroundWalk {
 public:
  BackgroundWalk(const Root& root, WalkSettings settings);
  BackgroundWalk(const BackgroundWalk&) = delete;
  BackgroundWalk& operator=(const BackgroundWalk&) = delete;
  ~BackgroundWalk() { cancel(); }

  // Whether there is room for more runs.
  bool has_room() const;
  void add_run(std::vector<Input> inputs);

  // Waits for the next item. Throws what Cursor::next() does.
  Output next();
  // As in Cursor. All the runs must have been taken. The second pass is one more run.
  void start_second_pass();
  void cancel();

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
  IoThreads thread_;
};

}  // namespace dragon::walk
