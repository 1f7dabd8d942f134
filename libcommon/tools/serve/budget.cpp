#include "tools/serve/budget.h"

#include <algorithm>

namespace dragon::serve {

Budget::Lease::Lease(Budget& budget, AccountPtr account, Cost cost, bool is_restricted,
                     std::function<void()> granted)
    : budget_(budget), account_(std::move(account)), cost_(cost), is_restricted_(is_restricted) {
  const std::lock_guard lock(budget_.mutex_);
  budget_.waiting_.push_back(this);
  budget_.grant_waiting();
  if (is_waiting_) granted_ = std::move(granted);
}

bool Budget::Lease::is_granted() const {
  const std::lock_guard lock(budget_.mutex_);
  return !is_waiting_;
}

void Budget::Lease::shrink_to(Cost cost) {
  const std::lock_guard lock(budget_.mutex_);
  if (is_waiting_) {
    budget_.waiting_.remove(this);
  } else {
    budget_.in_use_.buffers -= cost_.buffers - cost.buffers;
    budget_.in_use_.other_bytes -= cost_.other_bytes - cost.other_bytes;
    account_->bytes_ -= cost_.total() - cost.total();
    budget_.restricted_bytes_ -= is_restricted_ ? cost_.total() - cost.total() : 0;
  }
  cost_ = cost;
  budget_.grant_waiting();
}

u64 Budget::bytes_in_use() const {
  const std::lock_guard lock(mutex_);
  return in_use_.total();
}

bool Budget::is_under_pressure(Clock::time_point now) const {
  const std::lock_guard lock(mutex_);
  return std::any_of(waiting_.begin(), waiting_.end(), [&](const Lease* lease) {
    return lease->account_->bytes_ == 0 && !lease->is_restricted_ &&
           now - lease->since_ >= kMemoryWaitMax;
  });
}

// The client that holds least goes next. A smaller request never overtakes it, or it might starve.
void Budget::grant_waiting() {
  while (true) {
    const auto rank = [&](const Lease* lease) {
      const u64 held = lease->account_->bytes_;
      const auto is_too_much = [&](u64 bytes) {
        return bytes != 0 && bytes + lease->cost_.total() > share_bytes();
      };
      return std::pair(
          is_too_much(held) || (lease->is_restricted_ && is_too_much(restricted_bytes_)), held);
    };
    const auto next =
        std::min_element(waiting_.begin(), waiting_.end(),
                         [&](const Lease* a, const Lease* b) { return rank(a) < rank(b); });
    if (next == waiting_.end() || rank(*next).first) return;
    Lease& lease = **next;
    if (in_use_.total() + lease.cost_.total() > bytes_max_) return;

    waiting_.erase(next);
    lease.is_waiting_ = false;
    lease.account_->bytes_ += lease.cost_.total();
    restricted_bytes_ += lease.is_restricted_ ? lease.cost_.total() : 0;
    in_use_.buffers += lease.cost_.buffers;
    in_use_.other_bytes += lease.cost_.other_bytes;
    pool_.shrink_to(bytes_max_ - in_use_.other_bytes);
    if (lease.granted_) lease.granted_();
  }
}

}  // namespace dragon::serve
