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

  // Returns nullopt at the normal end. Throws Error if the input is truncated or unreadable.
  virtual std::optional<WorkBlock> next() = 0;
  // Makes next() throw Cancellation::Cancelled instead of waiting for input.
  virtual void cancel() = 0;

  // The bytes of inline data buffers that are still referenced.
  virtual size_t bytes_in_use() const = 0;
  virtual Forecast forecast() const { return {}; }
};

}  // namespace dragon
