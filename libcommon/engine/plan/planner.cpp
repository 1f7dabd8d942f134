#include "engine/plan/planner.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/limits.h"
#include "model/task.h"

namespace dragon {

namespace {

// Tasks of long messages are kept this small, so that threads can share them out evenly.
constexpr u64 kLongPackBytes = 2 * kMiB;

bool has_whole_chunks(const Submission& submission) {
  return std::ranges::all_of(submission.recipe->specs, [&](const DigestSpec& spec) {
    return spec.cut_mode == CutMode::fixed_chunks &&
           std::ranges::all_of(submission.ranges->all(), [&](const ByteRange& range) {
             return range.begin % spec.bytes == 0 &&
                    (range.end % spec.bytes == 0 || range.end >= submission.file->identity.size);
           });
  });
}

}  // namespace

u64 Planner::FileState::range_left(u64 offset) const {
  return ranges ? ranges->first_from(offset).value().end - offset : kUnlimited;
}

u64 Planner::FileState::stripe_left(u64 offset) const {
  return std::min(layout.stripe_bytes - offset % layout.stripe_bytes, range_left(offset));
}

Planner::LoadNeeds Planner::add(ResumePoint from, const Submission& submission, ReadMode mode) {
  const auto& [file, ranges, recipe, cookie] = submission;
  CHECK(!ranges || (mode == ReadMode::blocking && has_whole_chunks(submission)));
  if (recipe != last_recipe_) settings_ = settings_for_(*(last_recipe_ = recipe));
  const FileId id = from.attempt.file;
  const Layout layout = layout_for(*recipe, settings_, *file, mode);
  const LoadNeeds needs{
      std::max(layout.link_bytes, layout.wide_bytes) + layout.overlap + layout.chunk_bytes_max,
      layout.stripe_bytes > layout.link_bytes ? settings_.parallelism : 1};
  const bool is_one_span = !is_inline(mode) && !ranges && from.offset == 0 &&
                           layout.chunk_bytes_max == 0 &&
                           file->identity.size <= std::min(layout.stripe_bytes, layout.link_bytes);
  if (is_one_span && (whole_files_.empty() || whole_files_.back().attempt.file < id)) {
    whole_files_.push_back({from.attempt, file, recipe, mode});
    return needs;
  }

  FileState state{from.attempt, file, ranges, recipe, layout, mode, from.offset, from.offset};
  if (is_inline(mode)) {
    state.inline_data.emplace();
    state.known_bytes = from.offset;
  } else {
    state.known_bytes = file->identity.size;
    state.size_known = true;
    with_stripes_left_.insert(with_stripes_left_.end(), id);
  }
  if (!from.states.empty()) {
    state.next_stripe += state.stripe_left(from.offset);
    continuations_.push_back({id, from.offset, {}, std::move(from.states)});
  }
  for (const Rescan& rescan : from.rescans)
    continuations_.push_back({id, rescan.offset, rescan, {}});
  files_.emplace_hint(files_.end(), id, std::move(state));
  return needs;
}

void Planner::supply(FileId file, const SharedBytes& bytes, bool last) {
  const auto found = files_.find(file);
  if (found == files_.end()) return;
  FileState& state = found->second;
  state.known_bytes += bytes.bytes.size();
  state.size_known = last;
  if (!bytes.bytes.empty()) state.inline_data->emplace(state.known_bytes, bytes);
  with_stripes_left_.insert(file);
}

void Planner::complete(const Span& span, const SpanResult& result) {
  const FileState* const state = state_of(span.attempt);
  if (result.input_error || state == nullptr) return;
  auto states = serial_states_after(*state->recipe, result.by_spec);
  if (!states.empty()) {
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
  if (!whole_files_.empty() && file >= whole_files_.front().attempt.file) {
    const auto found = std::ranges::lower_bound(
        whole_files_, file, {}, [](const WholeFile& whole) { return whole.attempt.file; });
    if (found != whole_files_.end() && found->attempt.file == file) found->file = nullptr;
    forget_dropped_files();
  }
  files_.erase(file);
  with_stripes_left_.erase(file);
  continuations_.remove_if(
      [&](const Continuation& continuation) { return continuation.file == file; });
}

std::vector<Task> Planner::plan(FileId plan_limit) {
  std::vector<Task> tasks;
  // The tasks that can take more spans. Each has one recipe, and either short messages or long
  // ones, which not every worker takes.
  std::vector<size_t> open_tasks;
  u64 bytes = 0;
  for (size_t count = 0; count < limits::kTaskSpansMax && bytes < settings_.block_bytes; ++count) {
    std::optional<Planned> next = next_continuation();
    const FileId first_whole = whole_files_.empty() ? kUnlimited : whole_files_[0].attempt.file;
    if (!next) next = next_stripe(std::min(plan_limit, first_whole));
    if (!next && first_whole < plan_limit) next = take_whole_file();
    if (!next) break;
    const RecipePtr& recipe = next->recipe;
    Span& span = next->span;

    const Requirements requirements = requirements_of(*recipe, span);
    u64 bytes_max = requirements.long_messages ? kLongPackBytes
                    : span.inline_data         ? settings_.inline_task_bytes
                                               : settings_.block_bytes;
    if (cuts_small()) bytes_max = std::min(bytes_max, kRemoteTaskBytes);
    // A large file was cut to spread it over workers, so each of its spans is a separate task.
    const bool is_alone = span.offset != 0 || !span.reaches_file_end;
    const auto open = std::ranges::find_if(open_tasks, [&](size_t i) {
      return tasks[i].recipe == recipe &&
             tasks[i].requirements.long_messages == requirements.long_messages;
    });
    size_t index = tasks.size();
    if (open != open_tasks.end() && !is_alone && tasks[*open].bytes + span.length <= bytes_max) {
      index = *open;
    } else {
      if (open != open_tasks.end()) open_tasks.erase(open);
      if (!is_alone) open_tasks.push_back(index);
      tasks.push_back({.recipe = recipe,
                       .chain_bytes = is_alone ? chain_bytes_after(*next->state, span) : 0,
                       .rank = {span.attempt.file, span.offset}});
    }
    Task& task = tasks[index];
    task.requirements.add(requirements);
    task.bytes += span.length;
    bytes += span.length;
    // Nothing more can be needed of a file that is a single span.
    if (next->state != nullptr && !is_alone && span.overscan == 0 && !span.rescan_spec)
      drop(span.attempt.file);
    task.spans.push_back(std::move(span));
  }
  return tasks;
}

u64 Planner::chain_bytes_after(const FileState& state, const Span& span) {
  if (span.rescan_spec) return 0;
  const u64 chain_bytes = std::min(state.stripe_left(span.offset), state.known_bytes - span.offset);
  return chain_bytes - std::min(chain_bytes, span.length);
}

Planner::FileState* Planner::state_of(FileAttempt attempt) {
  const auto found = files_.find(attempt.file);
  return found != files_.end() && found->second.attempt == attempt ? &found->second : nullptr;
}

std::optional<Span> Planner::cut(const FileState& state, u64 offset, u64 length, u64 overlap) {
  const u64 reach = length + overlap + state.layout.chunk_bytes_max;
  // A rescan can start before the resume point, where nothing is loaded.
  const ReadMode mode =
      state.inline_data && offset < state.resume_offset ? ReadMode::blocking : state.mode;
  // While the size is unknown, wait for one byte past the span, to know that the file continues.
  if (is_inline(mode) && !state.size_known && state.known_bytes <= offset + reach) return {};

  const u64 left = (is_inline(mode) ? state.known_bytes : state.file->identity.size) - offset;
  Span span{.attempt = state.attempt, .file = state.file, .offset = offset, .mode = mode};
  span.length = std::min(length, left);
  span.overlap = overlap;
  span.overscan = std::min(reach, left) - span.length;
  span.reaches_file_end = reach >= left;
  if (is_inline(mode)) {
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
  const u64 stripe_left = state.stripe_left(offset);
  const u64 wide_bytes = cuts_small() ? 0 : std::min(layout.wide_bytes, state.range_left(offset));
  // Stripes do not depend on each other, so one span can take several.
  const u64 length = stripe_left == layout.stripe_bytes && stripe_left <= wide_bytes
                         ? wide_bytes / stripe_left * stripe_left
                         : std::min(std::max(layout.link_bytes, wide_bytes), stripe_left);
  return cut(state, offset, length, layout.overlap);
}

std::optional<Planner::Planned> Planner::next_continuation() {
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
    return Planned{&state, state.recipe, std::move(*span)};
  }
  return {};
}

Planner::Planned Planner::take_whole_file() {
  WholeFile& whole = whole_files_.front();
  Planned planned{nullptr,
                  std::move(whole.recipe),
                  {.attempt = whole.attempt, .reaches_file_end = true, .mode = whole.mode}};
  planned.span.length = whole.file->identity.size;
  planned.span.file = std::move(whole.file);
  forget_dropped_files();
  return planned;
}

void Planner::forget_dropped_files() {
  while (!whole_files_.empty() && !whole_files_.front().file) whole_files_.pop_front();
}

std::optional<Planner::Planned> Planner::next_stripe(FileId plan_limit) {
  while (!with_stripes_left_.empty() && *with_stripes_left_.begin() < plan_limit) {
    FileState& state = files_.at(*with_stripes_left_.begin());
    if (state.ranges) {
      const std::optional<ByteRange> range = state.ranges->first_from(state.next_stripe);
      state.next_stripe = range ? range->begin : kUnlimited;
    }
    // An empty file has one empty stripe.
    const bool is_past_end = state.size_known
                                 ? state.next_stripe >= std::max<u64>(state.known_bytes, 1)
                                 : state.next_stripe > state.known_bytes;
    std::optional<Span> span = is_past_end ? std::nullopt : cut_link(state, state.next_stripe);
    if (!span) {
      with_stripes_left_.erase(with_stripes_left_.begin());
      continue;
    }
    state.next_stripe += std::max(state.stripe_left(span->offset), span->length);
    return Planned{&state, state.recipe, std::move(*span)};
  }
  return {};
}

}  // namespace dragon
