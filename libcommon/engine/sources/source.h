// Where WorkBlocks come from. One thread calls next(); any thread may call the rest.
#pragma once

#include <optional>

#include "model/work_block.h"

namespace dragon {

class Source {
 public:
  virtual ~Source() = default;

  virtual const StreamHeader& header() const = 0;

  // Returns nullopt at the normal end. Throws Error if the input is truncated or unreadable.
  virtual std::optional<WorkBlock> next() = 0;
  // Makes next() throw Cancellation::Cancelled instead of waiting for input.
  virtual void cancel() = 0;

  // The bytes of inline data buffers that are still referenced.
  virtual size_t bytes_in_use() const = 0;
  // Whether all the files seem to be on one storage device. For the thread that calls next().
  virtual bool is_on_one_device() const { return false; }
};

}  // namespace dragon
