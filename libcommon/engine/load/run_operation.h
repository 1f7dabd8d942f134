// The system calls of the Loader's operations. Any thread may call this.
#pragma once

#include "base/io_watchdog.h"
#include "engine/load/load_state.h"
#include "io/storage.h"

namespace dragon {

struct OperationContext {
  Device& device;
  const StorageSettings& settings;
  Opener& opener;
  const WatchedCall::Handler& on_timeout;
};

// A Read fills `buffer`, and its result's bytes point there without owning it. `file` is the open
// file of a Read or a Close, which this may close.
OperationResult run_operation(const Operation& operation, std::shared_ptr<OpenFile> file,
                              std::span<u8> buffer, const OperationContext& context);

}  // namespace dragon
