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
      : recipe_(std::move(recipe)), settings_(settings), is_narrow_(settings.shipped) {}

  // A file by reference is planned from its listed size. A carried one waits for supply().
  void add(Reading reading, FilePtr file, bool carried);
  void supply(FileId file, const SharedBytes& bytes, bool last);

  // Takes up the chain, if the span left one unfinished.
  void complete(const Span& span, const SpanResult& result);
  void repair(const Repair& repair);
  // No span will start before `offset` any more, so carried bytes up to there can go.
  void release(FileId file, u64 offset);
  // The file is finished, has failed, or is about to be added again.
  void drop(FileId file);

  // More tasks, or none for now. Chains and repairs come first; new strands are begun only in files
  // before `horizon`, which lets the caller stop results from piling up.
  std::vector<TaskPtr> plan(FileId horizon);
  // Small tasks suit servers, and cost the CPU a few per cent.
  void cut_for_servers(bool yes) { is_narrow_ = yes && settings_.shipped; }

 private:
  struct Job {
    Reading reading;
    FilePtr file;
    Layout layout;
    u64 next_strand = 0;
    u64 known_bytes = 0;  // The size, or as much as has been supplied.
    bool size_known = false;
    std::optional<std::map<u64, SharedBytes>> carried;  // By the offset of their end.
  };

  // A link or a repair, which may have to wait for carried bytes.
  struct Sequel {
    FileId file;
    u64 offset;
    std::optional<Repair> repair;
    std::vector<std::optional<Partial>> states;
  };

  u64 chain_bytes_after(const Span& span) const;
  Job* job_of(Reading reading);
  static std::optional<Span> cut(const Job& job, u64 offset, u64 length, u64 overlap);
  std::optional<Span> cut_link(const Job& job, u64 offset) const;
  std::optional<Span> next_sequel();
  std::optional<Span> next_strand(FileId horizon);

  RecipePtr recipe_;
  PlanSettings settings_;
  bool is_narrow_;
  std::map<FileId, Job> jobs_;
  std::set<FileId> with_strands_left_;
  std::list<Sequel> sequels_;
  TaskId next_task_ = 0;
};

}  // namespace dragon
