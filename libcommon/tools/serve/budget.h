// Shares the server's request memory among clients. A request reserves all that it can need before
// its data is read, so half-received requests cannot deadlock. Restricted leases (large requests,
// slow clients) get at most half of the memory in total. Any thread may use it.
#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "base/buffer.h"
#include "base/limits.h"
#include "base/units.h"

namespace dragon::serve {

// Once a client has waited this long for memory, the server is under pressure.
constexpr std::chrono::milliseconds kMemoryWaitMax{300};

class Budget {
 public:
  struct Cost {
    u64 total() const { return buffers * limits::kPartBytes + other_bytes; }

    u64 buffers = 0;
    u64 other_bytes = 0;
  };

  // The bytes that one client holds, over all its connections.
  class Account {
    friend class Budget;
    u64 bytes_ = 0;
  };
  using AccountPtr = std::shared_ptr<Account>;

  // A reservation of memory, queued until it is granted. Destroying it cancels or releases it.
  class Lease {
   public:
    Lease(Budget& budget, AccountPtr account, Cost cost, bool is_restricted,
          std::function<void()> granted);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { shrink_to({}); }

    bool is_granted() const;
    bool is_restricted() const { return is_restricted_; }
    void shrink_to(Cost cost);

   private:
    friend class Budget;

    Budget& budget_;
    AccountPtr account_;
    Cost cost_;
    bool is_restricted_;
    // Called with the budget locked, on any thread, if it was not granted at once.
    std::function<void()> granted_;
    Clock::time_point since_ = Clock::now();
    bool is_waiting_ = true;
  };

  explicit Budget(u64 bytes) : bytes_max_(bytes) {}

  BufferPool& pool() { return pool_; }
  // No client may hold more.
  u64 share_bytes() const { return bytes_max_ / 2; }
  u64 bytes_in_use() const;
  // Whether an unrestricted lease of a client that holds no memory has waited kMemoryWaitMax.
  bool is_under_pressure(Clock::time_point now) const;

 private:
  void grant_waiting();

  u64 bytes_max_;
  BufferPool pool_{limits::kPartBytes};
  mutable std::mutex mutex_;
  Cost in_use_;
  u64 restricted_bytes_ = 0;
  std::list<Lease*> waiting_;
};

}  // namespace dragon::serve
