// Where WorkBlocks come from. One thread calls next(); any thread may call the rest.
#pragma once

#include <optional>

#include "model/work_block.h"

namespace dragon {

class Source {
 public:
  // The listed size of the files that next() has yet to begin, as far as it is known.
  struct Forecast {
    u64 bytes_ahead = 0;
    bool complete = false;
  };

  virtual ~Source() = default;

  virtual const StreamHeader& header() const = 0;

  // Nothing at the proper end. Throws Error if the input breaks off.
  virtual std::optional<WorkBlock> next() = 0;
  // Makes next() throw Cancellation::Cancelled instead of waiting for input.
  virtual void cancel() = 0;

  // The memory in carried bytes that someone still holds.
  virtual size_t bytes_in_use() const = 0;
  virtual Forecast forecast() const { return {}; }
};

}  // namespace dragon
