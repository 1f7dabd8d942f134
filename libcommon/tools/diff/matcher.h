// Goes through the entries of both sides in step. It finds every difference that needs no content,
// and asks the sides to hash the files that do. Belongs to one thread.
#pragma once

#include "tools/diff/settings.h"
#include "tools/diff/side.h"
#include "tools/diff/state.h"
#include "tools/diff/twin_finder.h"

namespace dragon::diff {

// Bytes are those of OLD's files.
struct MatchTotals {
  u64 entries = 0;  // On either side or both.
  u64 bytes_from_state = 0;
  u64 bytes_not_compared = 0;
  u64 same_inodes = 0;                // Files that are one inode on both sides.
  std::string first_directory;        // The first in OLD's root, or empty.
  std::vector<std::string> patterns;  // See MetadataComparer.
};

class Matcher {
 public:
  // `state` may be null. `on_result` gets the paths that have a finding or are being read, and with
  // Format::files0 a few more, in order.
  Matcher(const Settings& settings, BothSides<Side*> sides, State* state,
          std::function<void(PathResult)> on_result);

  // Throws Error if a side fails, after the results so far.
  MatchTotals run();

  // Of both sides together. Any thread may ask.
  u64 bytes_to_read() const { return bytes_to_read_; }

 private:
  // A directory whose entries get no lines of their own for being on one side only.
  struct Subtree {
    enum class Reason {
      reported,  // It is on one side only, and has its line.
      unknown,   // `side` could not list it, and so may have any of them.
    };

    std::string prefix;  // With a slash at the end.
    size_t side;
    Reason reason;
  };

  bool match_next();
  void refuse_same_roots(const Entry& old_root, const Entry& new_root) const;
  void note_one_sided(const Entry& entry, size_t side);
  bool compare(const Entry& old_entry, const Entry& new_entry);
  bool decide_on_content(const Entry& old_entry, const Entry& new_entry, PathResult& result);
  bool note_if_unreadable(const Entry& entry, size_t side, PathResult& result);
  void leave_subtrees_before(const std::string& path);
  bool is_in_subtree(const std::string& path, size_t side, Subtree::Reason reason) const;
  bool is_same_inode(const Entry& old_entry, const Entry& new_entry) const;
  void add(PathResult result, const Entry* old_entry, std::optional<size_t> only_on = {});

  const Settings& settings_;
  BothSides<Side*> sides_;
  State* state_;
  MetadataComparer metadata_;
  TwinFinder results_;
  std::vector<Subtree> subtrees_;  // Those that are not passed yet. The last is passed first.
  MatchTotals totals_;
  std::atomic<u64> bytes_to_read_ = 0;
};

}  // namespace dragon::diff
