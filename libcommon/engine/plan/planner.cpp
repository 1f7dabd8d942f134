#include "engine/plan/planner.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/limits.h"

namespace dragon {

void Planner::add(FileAttempt attempt, FilePtr file, bool is_inline) {
  FileState state{.attempt = attempt, .layout = layout_for(*recipe_, settings_, *file, is_inline)};
  if (is_inline) {
    state.inline_data.emplace();
  } else {
    state.known_bytes = file->identity.size;
    state.size_known = true;
  }
  state.file = std::move(file);
  files_.emplace_hint(files_.end(), attempt.file, std::move(state));
  with_stripes_left_.insert(with_stripes_left_.end(), attempt.file);
}

void Planner::supply(FileId file, const SharedBytes& bytes, bool last) {
  const auto found = files_.find(file);
  if (found == files_.end()) return;
  FileState& state = found->second;
  state.known_bytes += bytes.bytes.size();
  state.size_known = last;
  if (!bytes.bytes.empty()) state.inline_data->emplace(state.known_bytes, bytes);
}

void Planner::complete(const Span& span, const SpanResult& result) {
  if (result.input_error) return;
  std::vector<std::optional<Partial>> states;
  for (size_t i = 0; i < result.by_spec.size(); ++i) {
    if (!result.by_spec[i].tail || !recipe_->specs[i].is_serial()) continue;
    states.resize(result.by_spec.size());
    states[i] = result.by_spec[i].tail;
  }
  if (!states.empty() && state_of(span.attempt) != nullptr) {
    continuations_.push_back({span.attempt.file, span.end(), {}, std::move(states)});
  }
}

void Planner::rescan(const Rescan& rescan) {
  if (state_of(rescan.attempt) != nullptr)
    continuations_.push_back({rescan.attempt.file, rescan.offset, rescan, {}});
}

void Planner::release(FileId file, u64 offset) {
  const auto found = files_.find(file);
  if (found == files_.end() || !found->second.inline_data) return;
  auto& inline_data = *found->second.inline_data;
  inline_data.erase(inline_data.begin(), inline_data.upper_bound(offset));
}

void Planner::drop(FileId file) {
  files_.erase(file);
  with_stripes_left_.erase(file);
  continuations_.remove_if(
      [&](const Continuation& continuation) { return continuation.file == file; });
}

std::vector<TaskPtr> Planner::plan(FileId plan_limit) {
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
    std::optional<Span> span = next_continuation();
    if (!span) span = next_stripe(plan_limit);
    if (!span) break;

    const Requirements requirements = requirements_of(*recipe_, *span);
    Task& pack = packs[requirements.long_messages ? 1 : 0];
    u64 pack_bytes_max = requirements.long_messages ? limits::kLongPackBytes
                         : span->inline_data        ? settings_.inline_task_bytes
                                                    : settings_.block_bytes;
    if (is_narrow_) pack_bytes_max = std::min(pack_bytes_max, limits::kRemoteTaskBytes);
    // Spans of one file were cut in order to be spread, so they are not packed together again.
    const bool alone = span->offset != 0 || !span->reaches_file_end;
    if (alone || pack.bytes + span->length > pack_bytes_max) close(pack);
    pack.requirements.add(requirements);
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
  const FileState& state = files_.at(span.attempt.file);
  const u64 stripe_left = state.layout.stripe_bytes - span.offset % state.layout.stripe_bytes;
  const u64 chain_bytes = std::min(stripe_left, state.known_bytes - span.offset);
  return span.rescan_spec ? 0 : chain_bytes - std::min(chain_bytes, span.length);
}

Planner::FileState* Planner::state_of(FileAttempt attempt) {
  const auto found = files_.find(attempt.file);
  return found != files_.end() && found->second.attempt == attempt ? &found->second : nullptr;
}

std::optional<Span> Planner::cut(const FileState& state, u64 offset, u64 length, u64 overlap) {
  const u64 reach = length + overlap + state.layout.chunk_bytes_max;
  // One byte more than it reads must be there, to prove that the file goes on.
  if (!state.size_known && state.known_bytes <= offset + reach) return {};

  const u64 left = state.known_bytes - offset;
  Span span{.attempt = state.attempt, .file = state.file, .offset = offset};
  span.length = std::min(length, left);
  span.overlap = overlap;
  span.overscan = std::min(reach, left) - span.length;
  span.reaches_file_end = reach >= left;
  if (state.inline_data) {
    span.inline_data.emplace();
    auto piece = state.inline_data->upper_bound(offset);
    for (u64 at = offset; at < span.readable_end(); at = (piece++)->first) {
      const auto& [end, bytes] = *piece;
      span.inline_data->push_back(
          bytes.part(bytes.bytes.size() - (end - at), std::min(end, span.readable_end()) - at));
    }
  }
  return span;
}

std::optional<Span> Planner::cut_link(const FileState& state, u64 offset) const {
  const Layout& layout = state.layout;
  const u64 stripe_left = layout.stripe_bytes - offset % layout.stripe_bytes;
  const u64 wide_bytes = is_narrow_ ? 0 : layout.wide_bytes;
  // Strands do not depend on each other, so one span can take several.
  const u64 length = stripe_left == layout.stripe_bytes && stripe_left <= wide_bytes
                         ? wide_bytes / stripe_left * stripe_left
                         : std::min(std::max(layout.link_bytes, wide_bytes), stripe_left);
  return cut(state, offset, length, layout.overlap);
}

std::optional<Span> Planner::next_continuation() {
  for (auto continuation = continuations_.begin(); continuation != continuations_.end();
       ++continuation) {
    const FileState& state = files_.at(continuation->file);
    std::optional<Span> span =
        continuation->rescan ? cut(state, continuation->offset, continuation->rescan->length, 0)
                             : cut_link(state, continuation->offset);
    if (!span) continue;
    if (continuation->rescan) span->rescan_spec = continuation->rescan->spec;
    span->states = std::move(continuation->states);
    continuations_.erase(continuation);
    return span;
  }
  return {};
}

std::optional<Span> Planner::next_stripe(FileId plan_limit) {
  while (!with_stripes_left_.empty() && *with_stripes_left_.begin() < plan_limit) {
    FileState& state = files_.at(*with_stripes_left_.begin());
    // An empty file has one empty strand.
    if (state.size_known && state.next_stripe >= std::max<u64>(state.known_bytes, 1)) {
      with_stripes_left_.erase(with_stripes_left_.begin());
      continue;
    }
    if (state.next_stripe > state.known_bytes) break;
    std::optional<Span> span = cut_link(state, state.next_stripe);
    if (span) state.next_stripe += std::max(state.layout.stripe_bytes, span->length);
    return span;
  }
  return {};
}

}  // namespace dragon
