// Shares the memory for loaded data among the devices and their loads. No I/O.
//
// A load that begins reserves enough to finish: what its requester needs at once, and one block.
// So loads that have begun cannot block each other. Beyond its reservation, a load may use what is
// left of its device's share. One device never has all the memory, since it may hang.
#pragma once

#include <set>

#include "engine/load/load_state.h"

namespace dragon {

class LoadBudget {
 public:
  // One device's part of the budget.
  struct Account {
    u64 bytes = 0;
    size_t loads = 0;  // That have not ended.
    // A server's loads, until their buffers are freed: LoadState::seniority and the rank of each.
    std::set<std::pair<u64, u64>> tasks;
  };

  explicit LoadBudget(u64 bytes) : bytes_max_(bytes) {}

  // What one device may use while those that are active now stay so.
  u64 share() const;

  void add(Account& account, LoadState& load);
  // Reserves memory for a waiting load. Without `may_exceed`, returns false if there is too little.
  bool begin(Account& account, LoadState& load, bool may_exceed);
  // Returns false if a buffer would be over the budget, or would take the load past `bytes_max`.
  bool take_buffer(Account& account, LoadState& load, u64 buffer_bytes, u64 bytes_max);
  void free_buffer(Account& account, LoadState& load, u64 buffer_bytes);
  // The load will take no more buffers.
  void end(Account& account, LoadState& load);
  // Stops counting the buffers of a load that has timed out. They may never be freed.
  void forget(Account& account, LoadState& load);

  // The loads that may begin even if that exceeds the budget, so that something always moves on:
  // the oldest of each job, and those of a server's oldest task on the device. Their `part` is 0.
  std::vector<LoadId> oldest(const Account& account) const;

 private:
  bool has_room(const Account& account, u64 bytes) const;
  void change(Account& account, LoadState& load, u64 reserved_bytes, u64 held_bytes);
  void retire_if_done(Account& account, LoadState& load);

  u64 bytes_max_;
  u64 bytes_ = 0;
  size_t active_accounts_ = 0;
  std::map<JobId, std::multiset<u64>>
      file_ranks_;  // Of each job's loads, until their buffers are freed.
  u64 task_loads_added_ = 0;
};

// A buffer's size is a power of two, so that buffers can be used again.
u64 buffer_bytes_for(u64 bytes);
constexpr u64 kLoadBlockBytesMax = 1 * kMiB;
// Reads start at multiples of this, as O_DIRECT requires.
constexpr u64 kLoadAlignment = 4 * kKiB;

}  // namespace dragon
