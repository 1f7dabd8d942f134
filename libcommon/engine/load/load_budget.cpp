#include "engine/load/load_budget.h"

#include <algorithm>
#include <bit>

namespace dragon {
namespace {

constexpr u64 kBlockBytesMin = 64 * kKiB;

}  // namespace

u64 buffer_bytes_for(u64 bytes) { return std::bit_ceil(std::max(bytes, kLoadAlignment)); }

u64 LoadBudget::share() const { return bytes_max_ / 8 * 7 / std::max<size_t>(active_accounts_, 1); }

void LoadBudget::add(Account& account, LoadState& load) {
  if (account.loads++ == 0) ++active_accounts_;
  const LoadId& id = load.request.id;
  if (id.job) {
    std::multiset<u64>& ranks = file_ranks_[*id.job];
    ranks.insert(ranks.end(), id.rank);
  } else {
    // Unlike their ranks, the order in which tasks came cannot change, so only one exceeds at a
    // time.
    load.seniority = task_loads_added_++;
    account.tasks.emplace(load.seniority, id.rank);
  }
}

bool LoadBudget::begin(Account& account, LoadState& load, bool may_exceed) {
  const ByteRange& range = load.request.range;
  const u64 bytes = range.end - (range.begin - range.begin % kLoadAlignment);
  load.block_bytes_max =
      std::clamp(std::bit_floor(share() / 4), kBlockBytesMin, kLoadBlockBytesMax);
  const u64 reserved =
      bytes <= load.block_bytes_max
          ? buffer_bytes_for(bytes)
          : std::min(bytes, load.request.bytes_needed + kLoadAlignment) + load.block_bytes_max;
  if (!may_exceed && !has_room(account, reserved)) return false;
  change(account, load, reserved, 0);
  return true;
}

bool LoadBudget::take_buffer(Account& account, LoadState& load, u64 buffer_bytes, u64 bytes_max) {
  const u64 held = load.held_bytes + buffer_bytes;
  if (load.held_bytes >= load.reserved_bytes &&
      (held > bytes_max || !has_room(account, buffer_bytes)))
    return false;
  change(account, load, load.reserved_bytes, held);
  return true;
}

void LoadBudget::free_buffer(Account& account, LoadState& load, u64 buffer_bytes) {
  if (load.is_forgotten) return;
  change(account, load, load.reserved_bytes, load.held_bytes - buffer_bytes);
  retire_if_done(account, load);
}

void LoadBudget::end(Account& account, LoadState& load) {
  if (--account.loads == 0) --active_accounts_;
  change(account, load, 0, load.held_bytes);
  retire_if_done(account, load);
}

void LoadBudget::forget(Account& account, LoadState& load) {
  free_buffer(account, load, load.held_bytes);
}

std::vector<LoadId> LoadBudget::oldest(const Account& account) const {
  std::vector<LoadId> ids;
  ids.reserve(file_ranks_.size() + 1);
  for (const auto& [job, ranks] : file_ranks_) ids.push_back({job, *ranks.begin()});
  if (!account.tasks.empty()) ids.push_back({std::nullopt, account.tasks.begin()->second});
  return ids;
}

// A device that has nothing may exceed its share, which is too small if many devices are active.
bool LoadBudget::has_room(const Account& account, u64 bytes) const {
  return bytes_ + bytes <= bytes_max_ && (account.bytes == 0 || account.bytes + bytes <= share());
}

void LoadBudget::change(Account& account, LoadState& load, u64 reserved_bytes, u64 held_bytes) {
  const u64 growth =
      std::max(reserved_bytes, held_bytes) - std::max(load.reserved_bytes, load.held_bytes);
  account.bytes += growth;
  bytes_ += growth;
  load.reserved_bytes = reserved_bytes;
  load.held_bytes = held_bytes;
}

void LoadBudget::retire_if_done(Account& account, LoadState& load) {
  if (load.phase != LoadState::Phase::ended || load.held_bytes != 0) return;
  load.is_forgotten = true;
  const LoadId& id = load.request.id;
  if (!id.job) {
    account.tasks.erase({load.seniority, id.rank});
    return;
  }
  std::multiset<u64>& ranks = file_ranks_.at(*id.job);
  ranks.erase(ranks.find(id.rank));
  if (ranks.empty()) file_ranks_.erase(*id.job);
}

}  // namespace dragon
