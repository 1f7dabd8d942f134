// When to try a server again: at once, then after 1, 2, 4 and 8 s. After that it is offline, and is
// retried every timeouts().offline_retry. One thread at a time may use it.
#pragma once

#include <utility>

#include "base/timeouts.h"

namespace dragon::net {

// After this many failures in a row, a server is offline.
constexpr unsigned kReconnectsMax = 5;

class Backoff {
 public:
  // A server that has never answered is offline as soon as it fails.
  bool is_offline() const { return failures_ > kReconnectsMax; }

  void note_success() { failures_ = 0; }
  // The connection was lost, or an attempt to reconnect failed. Returns how long to wait.
  Clock::duration note_failure() {
    failures_ += is_offline() ? 0 : 1;
    if (is_offline()) return timeouts().offline_retry;
    return (1 << (failures_ - 1)) / 2 * timeouts().reconnect;
  }
  // Connected, but not yet known to work. A server that comes back from offline gets one try.
  void note_connection() {
    if (is_offline()) failures_ = std::exchange(was_reached_, true) ? kReconnectsMax : 0;
  }

 private:
  unsigned failures_ = kReconnectsMax + 1;
  bool was_reached_ = false;
};

}  // namespace dragon::net
