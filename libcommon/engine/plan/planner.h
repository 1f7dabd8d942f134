// Cuts one job's files into tasks. It plans on demand, so a huge file takes no extra memory. No
// I/O. It belongs to the engine's thread.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <set>

#include "engine/plan/layout.h"
#include "model/submission.h"
#include "model/task.h"

namespace dragon {

class Planner {
 public:
  using SettingsFor = std::function<PlanSettings(const Recipe&)>;

  explicit Planner(SettingsFor settings_for) : settings_for_(std::move(settings_for)) {}

  // What the Loader must know of a file's layout. See LoadRequest.
  struct LoadNeeds {
    u64 bytes_needed;
    u64 parallel_files;
  };
  // A file that workers read is planned from its listed size. Any other waits for supply(), which
  // must give its bytes from the resume point on.
  LoadNeeds add(ResumePoint from, const Submission& submission, ReadMode mode);
  void supply(FileId file, const SharedBytes& bytes, bool last);

  // Queues the next link, if the span ended in the middle of a serial piece.
  void complete(const Span& span, const SpanResult& result);
  void rescan(const Rescan& rescan);
  // Frees the inline data before `offset`. No later span will start there.
  void release(FileId file, u64 offset);
  // The file is finished, has failed, or is about to be added again.
  void drop(FileId file);
  size_t files_to_plan() const { return whole_files_.size() + with_stripes_left_.size(); }

  // Returns the next tasks, if any, without ids. Links and rescans come first. New stripes start
  // only in files before `plan_limit`, which lets the caller stop results from piling up.
  std::vector<Task> plan(FileId plan_limit);
  // Whether to plan small tasks, which suit servers but slow the CPU by a few per cent.
  void cut_for_servers(bool yes) { prefers_small_tasks_ = yes; }

 private:
  struct FileState {
    // How far the stripe goes on from `offset`, within the submitted ranges.
    u64 stripe_left(u64 offset) const;
    u64 range_left(u64 offset) const;

    FileAttempt attempt;
    FilePtr file;
    RangesPtr ranges;
    RecipePtr recipe;
    Layout layout;
    ReadMode mode;
    u64 resume_offset = 0;
    u64 next_stripe = 0;
    u64 known_bytes = 0;  // The size, or as much as has been supplied.
    bool size_known = false;
    std::optional<std::map<u64, SharedBytes>> inline_data;  // By the offset of their end.
  };

  // A file that workers read as a single span. Most files are, and they need no FileState.
  struct WholeFile {
    FileAttempt attempt;
    FilePtr file;  // Null once it has been dropped.
    RecipePtr recipe;
    ReadMode mode;
  };

  // A chain's next link, or a rescan. It may have to wait for inline data.
  struct Continuation {
    FileId file;
    u64 offset;
    std::optional<Rescan> rescan;
    std::vector<std::optional<Partial>> states;
  };

  struct Planned {
    const FileState* state;  // Null for a WholeFile.
    RecipePtr recipe;
    Span span;
  };

  static u64 chain_bytes_after(const FileState& state, const Span& span);
  bool cuts_small() const { return prefers_small_tasks_ && settings_.has_servers; }
  FileState* state_of(FileAttempt attempt);
  static std::optional<Span> cut(const FileState& state, u64 offset, u64 length, u64 overlap);
  std::optional<Span> cut_link(const FileState& state, u64 offset) const;
  std::optional<Planned> next_continuation();
  Planned take_whole_file();
  void forget_dropped_files();
  std::optional<Planned> next_stripe(FileId plan_limit);

  SettingsFor settings_for_;
  RecipePtr last_recipe_;
  PlanSettings settings_;  // For that recipe.
  bool prefers_small_tasks_ = true;
  std::deque<WholeFile> whole_files_;  // By id. The first has not been dropped.
  std::map<FileId, FileState> files_;  // All the others.
  // Of those, the ones whose next stripe is not known to be missing or to wait for data.
  std::set<FileId> with_stripes_left_;
  std::list<Continuation> continuations_;
};

}  // namespace dragon
