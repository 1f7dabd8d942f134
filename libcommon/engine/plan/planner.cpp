#include "engine/plan/planner.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/limits.h"

namespace dragon {

void Planner::add(Reading reading, FilePtr file, bool carried) {
  Job job{.reading = reading, .layout = layout_for(*recipe_, settings_, *file, carried)};
  if (carried) {
    job.carried.emplace();
  } else {
    job.known_bytes = file->identity.size;
    job.size_known = true;
  }
  job.file = std::move(file);
  jobs_.emplace_hint(jobs_.end(), reading.file, std::move(job));
  with_strands_left_.insert(with_strands_left_.end(), reading.file);
}

void Planner::supply(FileId file, const SharedBytes& bytes, bool last) {
  const auto found = jobs_.find(file);
  if (found == jobs_.end()) return;
  Job& job = found->second;
  job.known_bytes += bytes.bytes.size();
  job.size_known = last;
  if (!bytes.bytes.empty()) job.carried->emplace(job.known_bytes, bytes);
}

void Planner::complete(const Span& span, const SpanResult& result) {
  if (result.fault) return;
  std::vector<std::optional<Partial>> states;
  for (size_t i = 0; i < result.measures.size(); ++i) {
    if (!result.measures[i].tail || !recipe_->measures[i].is_serial()) continue;
    states.resize(result.measures.size());
    states[i] = result.measures[i].tail;
  }
  if (!states.empty() && job_of(span.reading) != nullptr) {
    sequels_.push_back({span.reading.file, span.end(), {}, std::move(states)});
  }
}

void Planner::repair(const Repair& repair) {
  if (job_of(repair.reading) != nullptr)
    sequels_.push_back({repair.reading.file, repair.offset, repair, {}});
}

void Planner::release(FileId file, u64 offset) {
  const auto found = jobs_.find(file);
  if (found == jobs_.end() || !found->second.carried) return;
  auto& carried = *found->second.carried;
  carried.erase(carried.begin(), carried.upper_bound(offset));
}

void Planner::drop(FileId file) {
  jobs_.erase(file);
  with_strands_left_.erase(file);
  sequels_.remove_if([&](const Sequel& sequel) { return sequel.file == file; });
}

std::vector<TaskPtr> Planner::plan(FileId horizon) {
  std::vector<TaskPtr> tasks;
  // Short messages are packed apart from long ones, which not every worker takes.
  std::array<Task, 2> packs;
  const auto close = [&](Task& pack) {
    if (pack.spans.empty()) return;
    pack.id = next_task_++;
    pack.recipe = recipe_;
    tasks.push_back(std::make_shared<const Task>(std::exchange(pack, {})));
  };

  u64 bytes = 0;
  for (size_t count = 0; count < limits::kTaskSpansMax && bytes < settings_.block_bytes; ++count) {
    std::optional<Span> span = next_sequel();
    if (!span) span = next_strand(horizon);
    if (!span) break;

    const Demands demands = demands_of(*recipe_, *span);
    Task& pack = packs[demands.long_messages ? 1 : 0];
    u64 pack_bytes_max = demands.long_messages ? limits::kLongPackBytes
                         : span->carried       ? settings_.carried_task_bytes
                                               : settings_.block_bytes;
    if (is_narrow_) pack_bytes_max = std::min(pack_bytes_max, limits::kShippedTaskBytes);
    // Spans of one file were cut in order to be spread, so they are not packed together again.
    const bool alone = span->offset != 0 || !span->reaches_file_end;
    if (alone || pack.bytes + span->length > pack_bytes_max) close(pack);
    pack.demands.add(demands);
    if (alone) pack.chain_bytes = chain_bytes_after(*span);
    pack.bytes += span->length;
    bytes += span->length;
    pack.spans.push_back(std::move(*span));
    if (alone) close(pack);
  }
  for (Task& pack : packs) close(pack);
  return tasks;
}

u64 Planner::chain_bytes_after(const Span& span) const {
  const Job& job = jobs_.at(span.reading.file);
  const u64 strand_left = job.layout.strand_bytes - span.offset % job.layout.strand_bytes;
  const u64 chain_bytes = std::min(strand_left, job.known_bytes - span.offset);
  return span.repairs ? 0 : chain_bytes - std::min(chain_bytes, span.length);
}

Planner::Job* Planner::job_of(Reading reading) {
  const auto found = jobs_.find(reading.file);
  return found != jobs_.end() && found->second.reading == reading ? &found->second : nullptr;
}

std::optional<Span> Planner::cut(const Job& job, u64 offset, u64 length, u64 overlap) {
  const u64 reach = length + overlap + job.layout.chunk_bytes_max;
  // One byte more than it reads must be there, to prove that the file goes on.
  if (!job.size_known && job.known_bytes <= offset + reach) return {};

  const u64 left = job.known_bytes - offset;
  Span span{.reading = job.reading, .file = job.file, .offset = offset};
  span.length = std::min(length, left);
  span.overlap = overlap;
  span.overscan = std::min(reach, left) - span.length;
  span.reaches_file_end = reach >= left;
  if (job.carried) {
    span.carried.emplace();
    auto piece = job.carried->upper_bound(offset);
    for (u64 at = offset; at < span.readable_end(); at = (piece++)->first) {
      const auto& [end, bytes] = *piece;
      span.carried->push_back(
          bytes.part(bytes.bytes.size() - (end - at), std::min(end, span.readable_end()) - at));
    }
  }
  return span;
}

std::optional<Span> Planner::cut_link(const Job& job, u64 offset) const {
  const Layout& layout = job.layout;
  const u64 strand_left = layout.strand_bytes - offset % layout.strand_bytes;
  const u64 wide_bytes = is_narrow_ ? 0 : layout.wide_bytes;
  // Strands do not depend on each other, so one span can take several.
  const u64 length = strand_left == layout.strand_bytes && strand_left <= wide_bytes
                         ? wide_bytes / strand_left * strand_left
                         : std::min(std::max(layout.link_bytes, wide_bytes), strand_left);
  return cut(job, offset, length, layout.overlap);
}

std::optional<Span> Planner::next_sequel() {
  for (auto sequel = sequels_.begin(); sequel != sequels_.end(); ++sequel) {
    const Job& job = jobs_.at(sequel->file);
    std::optional<Span> span = sequel->repair ? cut(job, sequel->offset, sequel->repair->length, 0)
                                              : cut_link(job, sequel->offset);
    if (!span) continue;
    if (sequel->repair) span->repairs = sequel->repair->measure;
    span->states = std::move(sequel->states);
    sequels_.erase(sequel);
    return span;
  }
  return {};
}

std::optional<Span> Planner::next_strand(FileId horizon) {
  while (!with_strands_left_.empty() && *with_strands_left_.begin() < horizon) {
    Job& job = jobs_.at(*with_strands_left_.begin());
    // An empty file has one empty strand.
    if (job.size_known && job.next_strand >= std::max<u64>(job.known_bytes, 1)) {
      with_strands_left_.erase(with_strands_left_.begin());
      continue;
    }
    if (job.next_strand > job.known_bytes) break;
    std::optional<Span> span = cut_link(job, job.next_strand);
    if (span) job.next_strand += std::max(job.layout.strand_bytes, span->length);
    return span;
  }
  return {};
}

}  // namespace dragon
