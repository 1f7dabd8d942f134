#include "tools/check/manifest_source.h"

#include "base/check.h"
#include "base/machine.h"
#include "tools/check/entry_codec.h"

namespace dragon::check {
namespace {

// With cached files, fewer entries than this are under way, and none goes to $TMPDIR.
constexpr size_t kEntryMemoryBytes = 8 * kMiB;
constexpr size_t kRecipeMemoryBytes = 1 * kMiB;
constexpr size_t kOpenManifestsMax = 16384;

size_t memory_of(const Expectation& expected) {
  constexpr size_t kNamesBytes = 64;
  return expected.name.size() + expected.path.size() +
         expected.digests.size() * (sizeof(ExpectedDigest) + kNamesBytes);
}

}  // namespace

ManifestSource::ManifestSource(Expectations& expectations, UnlistedFileFinder& unlisted)
    : expectations_(expectations),
      unlisted_(unlisted),
      next_recipes_(kRecipeMemoryBytes),
      open_manifests_max_(std::min<size_t>(raise_descriptor_limit() / 8, kOpenManifestsMax)),
      entries_(kEntryMemoryBytes) {}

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

  std::string path = next->path;
  unlisted_.note_listed(path);

  std::unique_lock lock(mutex_);
  if (needs_results())
    changed_.wait(lock, [&] { return is_cancelled_ || files_checked_ == files_given_; });
  if (is_cancelled_) throw Cancellation::Cancelled();
  if (has_enough_ambiguous_files()) {
    constexpr u64 kGrowth = 8;
    ambiguous_files_max_ = detector_.is_ambiguous(*next) ? ambiguous_files_max_ * kGrowth : 1;
    ambiguous_files_ = 0;
  }
  if (detector_.is_ambiguous(*next)) ++ambiguous_files_;
  next_recipes_.push({recipes_.intern({detector_.likely(*next)})}, 0);

  const size_t bytes = memory_of(*next);
  open_manifests_ += ended_.size();
  entries_.push({take_ended(), std::get<Expectation>(expectations_.take())}, bytes);
  is_full_ = entries_.is_full() || open_manifests_ >= open_manifests_max_;
  ++files_given_;
  return path;
}

void ManifestSource::cancel() {
  expectations_.cancel();
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  changed_.notify_one();
}

RecipePtr ManifestSource::next_recipe() {
  CHECK(!next_recipes_.empty());
  return next_recipes_.pop().recipe;
}

ListedEntry ManifestSource::take_entry() {
  const std::lock_guard lock(mutex_);
  CHECK(!entries_.empty());
  ListedEntry entry = entries_.pop();
  open_manifests_ -= entry.ended_before.size();
  return entry;
}

void ManifestSource::learn(std::span<const std::string_view> matches, bool was_guess_wrong) {
  const std::lock_guard lock(mutex_);
  detector_.learn(matches);
  if (was_guess_wrong) detector_.distrust_hints();
  ++files_checked_;
  changed_.notify_one();
}

}  // namespace dragon::check
