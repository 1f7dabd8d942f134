#include "engine/load/read_order.h"

#include <algorithm>

namespace dragon {
namespace {

using namespace std::chrono_literals;

// One sweep over a window takes about ten seconds, and its results leave only at its end.
constexpr size_t kWindowFilesMax = 16384;
constexpr u64 kWindowBytesMax = 1 * kGiB;
constexpr size_t kLocateBatchFiles = 256;
// After each new file, the disk waits this long for more: at most a tenth of what it would take to
// seek to each of the files that it has already.
constexpr auto kGatheringTimePerFile = 500us;
constexpr auto kGatheringTimeMax = 1s;

u64 bytes_of(const LoadState& load) { return load.request.range.end - load.request.range.begin; }

}  // namespace

void ReadOrder::add(LoadPtr load, Clock::time_point now) {
  waiting_bytes_ += bytes_of(*load);
  const LoadId id = load->request.id;
  waiting_.emplace_hint(waiting_.end(), id, std::move(load));
  gathering_end_ =
      now + std::min<Clock::duration>(kGatheringTimeMax, kGatheringTimePerFile * waiting_.size());
}

void ReadOrder::remove(const LoadState& load) {
  waiting_bytes_ -= bytes_of(load);
  waiting_.erase(load.request.id);
}

void ReadOrder::stop_gathering(std::optional<JobId> job) {
  const auto first = waiting_.lower_bound({job});
  if (first != waiting_.end() && first->first.job == job) gathering_end_ = Clock::time_point::min();
}

LoadPtr ReadOrder::next(Clock::time_point now) {
  if (!has_slow_seeks_) return waiting_.empty() ? nullptr : waiting_.begin()->second;
  if (unlocated_ != 0) return nullptr;
  while (!window_.empty() && window_.front()->phase != LoadState::Phase::waiting)
    window_.pop_front();
  if (window_.empty() && now >= next_wakeup()) open_window();
  return window_.empty() || unlocated_ != 0 ? nullptr : window_.front();
}

Clock::time_point ReadOrder::next_wakeup() const {
  if (!has_slow_seeks_ || !window_.empty() || waiting_.empty()) return Clock::time_point::max();
  const bool is_full = waiting_.size() >= kWindowFilesMax || waiting_bytes_ >= kWindowBytesMax;
  return is_full ? Clock::time_point::min() : gathering_end_;
}

void ReadOrder::open_window() {
  u64 bytes = 0;
  for (const auto& [id, load] : waiting_) {
    if (window_.size() == kWindowFilesMax || bytes >= kWindowBytesMax) break;
    bytes += bytes_of(*load);
    window_.push_back(load);
  }
  std::ranges::stable_sort(window_, {},
                           [](const LoadPtr& load) { return load->request.file->identity.inode; });
  handed_out_ = 0;
  unlocated_ = window_.size() > 1 ? window_.size() : 0;
}

std::vector<LoadPtr> ReadOrder::take_unlocated() {
  if (unlocated_ == 0) return {};
  const auto first = window_.begin() + static_cast<std::ptrdiff_t>(handed_out_);
  const size_t count = std::min(kLocateBatchFiles, window_.size() - handed_out_);
  handed_out_ += count;
  return {first, first + static_cast<std::ptrdiff_t>(count)};
}

// Files without a position keep the order of their inodes. The partitions of a disk each count
// their positions from 0, so they are read one after the other.
void ReadOrder::located(const std::vector<LoadPtr>& loads, const std::vector<u64>& positions) {
  for (size_t i = 0; i < positions.size(); ++i) loads[i]->disk_position = positions[i];
  if ((unlocated_ -= loads.size()) != 0) return;
  std::ranges::stable_sort(window_, {}, [](const LoadPtr& load) {
    return std::pair(load->request.file->identity.device, load->disk_position);
  });
}

}  // namespace dragon
