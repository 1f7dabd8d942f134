// Walks a directory on another thread, one batch ahead of its user, who has as much work for each
// file as the walk has. Belongs to one thread.
#pragma once

#include <future>

#include "io/walk.h"

namespace dragon::audit {

class WalkAhead {
 public:
  struct Batch {
    std::vector<Walk::Item> items;
    bool is_of_second_pass = false;  // See Walk::start_second_pass().
    bool is_last = false;
  };

  WalkAhead(const std::string& directory, WalkSettings settings);
  WalkAhead(const WalkAhead&) = delete;
  WalkAhead& operator=(const WalkAhead&) = delete;
  ~WalkAhead() { walk_.cancel(); }

  // The batches of the first pass come before those of the second. Any may be empty.
  Batch next();

 private:
  Batch fill();

  Root root_;
  Walk walk_;
  bool is_in_second_pass_ = false;
  std::future<Batch> next_;  // It is the last member, so that the others outlive its thread.
};

}  // namespace dragon::audit
