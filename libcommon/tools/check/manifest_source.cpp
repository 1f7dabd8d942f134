#include "tools/check/manifest_source.h"

#include "base/check.h"

namespace dragon::check {

const Expectation* ManifestSource::peek() {
  while (const Expectations::Item* next = expectations_.peek()) {
    if (const auto* expected = std::get_if<Expectation>(next)) return expected;
    ended_.push_back(std::get<ManifestEnd>(expectations_.take()));
  }
  return nullptr;
}

std::optional<OperandSource::Operand> ManifestSource::next_operand() {
  const Expectation* const next = peek();
  if (next == nullptr) return {};

  std::unique_lock lock(mutex_);
  if (needs_results()) {
    changed_.wait(lock, [&] { return is_cancelled_ || files_checked_ == files_given_; });
    if (is_cancelled_) throw Cancellation::Cancelled();
    constexpr u64 kGrowth = 8;
    ambiguous_files_max_ = detector_.is_ambiguous(*next) ? ambiguous_files_max_ * kGrowth : 1;
    ambiguous_files_ = 0;
  }
  if (detector_.is_ambiguous(*next)) ++ambiguous_files_;
  Recipe recipe{detector_.likely(*next)};
  lock.unlock();

  std::string path = next->path;
  unlisted_.note_listed(path);
  ++files_given_;
  unprepared_.emplace_back(recipes_.intern(std::move(recipe)),
                           ListedEntry{take_ended(), std::get<Expectation>(expectations_.take())});
  return path;
}

void ManifestSource::cancel() {
  expectations_.cancel();
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  changed_.notify_one();
}

void ManifestSource::prepare(Submission& submission) {
  CHECK(!unprepared_.empty());
  std::tie(submission.recipe, submission.cookie) = std::move(unprepared_.front());
  unprepared_.pop_front();
}

void ManifestSource::learn(std::span<const std::string_view> matches, bool was_guess_wrong) {
  const std::lock_guard lock(mutex_);
  detector_.learn(matches);
  if (was_guess_wrong) detector_.distrust_hints();
  ++files_checked_;
  changed_.notify_one();
}

}  // namespace dragon::check
