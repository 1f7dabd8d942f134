// The part of a Walk that lists its inputs one after another. Belongs to one thread, except for
// cancel().
//
// What is left to do is a list of steps in that order. A step that is done is replaced by what it
// found, which may be further steps. On slow storage, the first thousand steps run in parallel.
#pragma once

#include <list>
#include <set>

#include "io/walk_runner.h"

namespace dragon::walk {

// Stands for the items of a background walk, up to its next EndOfRun.
struct BackgroundRun {
  size_t walk = 0;
};
struct EndOfRun {
  size_t inputs = 0;  // How many the run had.
};
using Output = std::variant<File, Failure, FoundNode, BackgroundRun, EndOfRun>;
// An operand, a directory beneath one, or an Output that next() is to give in its turn.
using Input = std::variant<std::string, Subtree, Output>;

// Estimates of the memory that they own.
size_t owned_bytes_of(const Output& output);
size_t owned_bytes_of(const Input& input);

class Cursor {
 public:
  // Offers a mount point to a background walk. Returns that walk's index, if one has taken it.
  using HandOver = std::function<std::optional<size_t>(const MountBeneath&)>;

  // `hand_over` is needed with WalkSettings::lists_ahead.
  Cursor(const Root& root, WalkSettings settings, HandOver hand_over = {});

  void add(Input input);
  // Whether it would be faster with more inputs before the next call of next().
  bool wants_operands() const;
  bool empty() const { return steps_.empty(); }

  // These three are as in Walk.
  std::optional<Output> next();
  void cancel() { runner_.cancel(); }
  void start_second_pass() { pass_.is_second = true; }

  bool is_in_second_pass() const { return pass_.is_second; }
  bool is_storage_slow() const { return runner_.is_storage_slow(); }
  const Caller& caller() const { return runner_.caller(); }

 private:
  struct Items {
    std::vector<Output> items;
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
    std::unique_ptr<Listing> listing;
    std::unique_ptr<OldNames> old{};
    std::optional<std::string> next{};
  };

  struct Step {
    std::variant<Items, Names, std::shared_ptr<PendingCall>> what;
    size_t bytes;  // Its estimated memory use.
  };
  using Position = std::list<Step>::iterator;

  void add_operand(std::string operand);
  Position insert_output(Position before, Output output);
  std::optional<size_t> take_handed_over(const Directory& parent, const std::string& name);
  size_t steps_ahead() const;
  void look_ahead();
  void start(const std::vector<std::shared_ptr<PendingCall>>& waiting,
             std::set<size_t> busy_directories);
  Position take_names(Position step);
  Position take_results(Position step);
  void add_names(Position before, std::unique_ptr<Listing> listing);
  bool add_second_pass_step();
  Position insert(Position before, Call call, size_t directory_hash, size_t bytes);
  Position erase(Position step);
  VisitOperands* unfinished_operand_batch() const;
  static void advance(Names& names);

  Runner runner_;
  HandOver hand_over_;
  size_t ahead_bytes_max_;
  // The mount points that background walks have taken, by their last components.
  std::multimap<std::string, std::pair<Subtree, size_t>> handed_over_;
  Pass pass_;
  std::list<Step> steps_;
  size_t bytes_held_ = 0;
  DirectoryLog log_;
};

}  // namespace dragon::walk
