// Lists the files under one operand after another, in the order of `find | LC_ALL=C sort`.
// Belongs to one thread, except for cancel().
//
// A walk::Cursor does the listing. Operands on other devices than the first operand's, and mount
// points beneath an operand, go to a BackgroundWalk for each device, so that all devices are listed
// at once. The cursor gets a marker in their place, which tells next() to turn to that device.
#pragma once

#include "io/background_walk.h"
#include "io/spill_queue.h"
#include "model/device_info.h"

namespace dragon {

class Walk {
 public:
  using Item = std::variant<File, Failure>;
  using NodeItem = std::variant<std::shared_ptr<const Node>, Failure>;

  Walk(const Root& root, WalkSettings settings);

  // These append to the walk. `-` is standard input.
  void add(std::string operand);
  void add_listed(Item item);
  // Whether the walk would be faster with more operands before the next call of next(). Operands
  // that can be had without waiting are wanted far ahead, to find those on other devices.
  bool wants_operands(bool are_at_hand) const;

  // Nullopt once everything that was added has been walked.
  std::optional<Item> next();
  // In place of next(), with WalkSettings::lists_nodes. Each operand must end in a slash.
  std::optional<NodeItem> next_node();
  // Makes next() throw Cancellation::Cancelled instead of waiting for a call on another thread.
  void cancel();

  // A file that moves from a directory that has not been listed yet into one that has is missed by
  // the walk. So after the last operand, this makes next() list again each directory that has
  // changed, and give the files in it that are older than the walk but were not there before. These
  // are out of order. Returns false if it has been called before.
  bool start_second_pass();

  // Whether all that was added is one operand with no other device beneath it, as far as is known.
  bool is_on_one_device() const;

 private:
  // Who lists a device: the index of a background walk, or nullopt for the cursor.
  using Lister = std::optional<size_t>;

  struct Background {
    std::unique_ptr<walk::BackgroundWalk> walk;
    bool takes_operands;       // Otherwise it lists one mount point.
    bool was_reached = false;  // A mount point may lie beneath a directory that cannot be listed.
  };

  Lister lister_for(const std::string& operand);
  Lister hand_over(const walk::MountBeneath& beneath);
  Lister start_background(const DeviceInfo& device, bool takes_operands);
  void end_run();
  void enqueue(walk::Input input);
  std::optional<walk::Output> next_found();
  std::optional<walk::Output> next_output();

  walk::Cursor cursor_;
  SpillQueue<walk::Input> waiting_;  // For the cursor, which takes only so many at a time.
  u64 operands_added_ = 0;
  u64 operands_ahead_ = 0;          // In `waiting_`, or in runs that next() has not finished.
  size_t far_operands_wanted_ = 0;  // How many more to take before next() is called again.

  std::string first_operand_;
  std::map<std::string, Lister> listers_;  // By DeviceInfo::key.
  std::map<const Mount*, Lister> operand_listers_;
  size_t background_threads_left_;

  std::vector<walk::Input> run_;  // Operands that are collected for `run_lister_`.
  Lister run_lister_;
  Lister current_;  // Whose items next() is giving.

  std::mutex mutex_;  // Held to change the next two, and by cancel().
  std::vector<Background> backgrounds_;
  bool is_cancelled_ = false;
};

}  // namespace dragon
