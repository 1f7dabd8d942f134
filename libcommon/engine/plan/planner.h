// Files and a recipe in, tasks out. It plans only when asked, so a vast file costs no memory.
// No I/O. It belongs to the pipeline's thread.
#pragma once

#include <list>
#include <map>
#include <set>

#include "engine/plan/layout.h"
#include "model/task.h"

namespace dragon {

class Planner {
 public:
  Planner(RecipePtr recipe, const PlanSettings& settings)
      : recipe_(std::move(recipe)), settings_(settings), is_narrow_(settings.has_servers) {}

  // A file by reference is planned from its listed size. A carried one waits for supply().
  void add(FileAttempt attempt, FilePtr file, bool is_inline);
  void supply(FileId file, const SharedBytes& bytes, bool last);

  // Takes up the chain, if the span left one unfinished.
  void complete(const Span& span, const SpanResult& result);
  void rescan(const Rescan& rescan);
  // No span will start before `offset` any more, so carried bytes up to there can go.
  void release(FileId file, u64 offset);
  // The file is finished, has failed, or is about to be added again.
  void drop(FileId file);

  // More tasks, or none for now. Chains and repairs come first; new strands are begun only in files
  // before `plan_limit`, which lets the caller stop results from piling up.
  std::vector<TaskPtr> plan(FileId plan_limit);
  // Small tasks suit servers, and cost the CPU a few per cent.
  void cut_for_servers(bool yes) { is_narrow_ = yes && settings_.has_servers; }

 private:
  struct FileState {
    FileAttempt attempt;
    FilePtr file;
    Layout layout;
    u64 next_stripe = 0;
    u64 known_bytes = 0;  // The size, or as much as has been supplied.
    bool size_known = false;
    std::optional<std::map<u64, SharedBytes>> inline_data;  // By the offset of their end.
  };

  // A link or a repair, which may have to wait for carried bytes.
  struct Continuation {
    FileId file;
    u64 offset;
    std::optional<Rescan> rescan;
    std::vector<std::optional<Partial>> states;
  };

  u64 chain_bytes_after(const Span& span) const;
  FileState* state_of(FileAttempt attempt);
  static std::optional<Span> cut(const FileState& state, u64 offset, u64 length, u64 overlap);
  std::optional<Span> cut_link(const FileState& state, u64 offset) const;
  std::optional<Span> next_continuation();
  std::optional<Span> next_stripe(FileId plan_limit);

  RecipePtr recipe_;
  PlanSettings settings_;
  bool is_narrow_;
  std::map<FileId, FileState> files_;
  std::set<FileId> with_stripes_left_;
  std::list<Continuation> continuations_;
  TaskId next_task_ = 0;
};

}  // namespace dragon
