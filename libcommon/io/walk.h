// Lists the files under one operand after another, in the order of `find | LC_ALL=C sort`.
// Belongs to one thread, except for cancel().
//
// What is left to do is a list of steps in that order. A step that is done is replaced by what it
// found, which may be further steps. On slow storage, the first thousand steps run in parallel.
#pragma once

#include <list>
#include <set>

#include "io/walk_runner.h"

namespace dragon {

class Walk {
 public:
  using Item = std::variant<File, Failure>;

  Walk(const Root& root, WalkSettings settings) : runner_(root, std::move(settings)) {}

  // These append to the walk. `-` is standard input.
  void add(std::string operand);
  void add_listed(Item item);
  // Whether it would be faster with more operands before the next call of next().
  bool wants_operands() const;

  // Nullopt once everything that was added has been walked.
  std::optional<Item> next();
  // Makes next() throw Cancellation::Cancelled instead of waiting for a call on another thread.
  void cancel() { runner_.cancel(); }

  // A file that moves from a directory that has not been listed yet into one that has is missed by
  // the walk. So after the last operand, this makes next() list again each directory that has
  // changed, and give the files in it that are older than the walk but were not there before. These
  // are out of order. Returns false if it has been called before.
  bool start_second_pass() { return !std::exchange(pass_.is_second, true); }

 private:
  struct Items {
    std::vector<Item> items;
    size_t taken = 0;
  };

  // In the second pass: the names that a directory had in the first.
  struct OldNames {
    bool contains(const std::string& name);  // Names must be asked for in order.

    SpillFile spill;
    SortedNames names{spill, limits::kSortBytesMax / 2};
    std::optional<std::string> least{""};
  };

  // The names of a directory that are not yet in a call.
  struct Names {
    std::unique_ptr<walk::Listing> listing;
    std::unique_ptr<OldNames> old{};
    std::optional<std::string> next{};
  };

  struct Step {
    std::variant<Items, Names, std::shared_ptr<walk::PendingCall>> what;
    size_t bytes;  // Its estimated memory use.
  };
  using Position = std::list<Step>::iterator;

  size_t steps_ahead() const;
  void look_ahead();
  void start(const std::vector<std::shared_ptr<walk::PendingCall>>& waiting,
             std::set<size_t> busy_directories);
  Position take_names(Position step);
  Position take_results(Position step);
  void add_names(Position before, std::unique_ptr<walk::Listing> listing);
  bool add_second_pass_step();
  Position insert(Position before, walk::Call call, size_t directory_hash, size_t bytes);
  Position erase(Position step);
  walk::VisitOperands* unfinished_operand_batch() const;
  static void advance(Names& names);

  walk::Runner runner_;
  walk::Pass pass_;
  std::list<Step> steps_;
  size_t bytes_held_ = 0;
  DirectoryLog log_;
};

}  // namespace dragon
