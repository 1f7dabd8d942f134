// Everything that other threads have to tell the pipeline's loop.
#pragma once

#include <exception>
#include <variant>

#include "base/mailbox.h"
#include "engine/workers/worker.h"
#include "model/work_block.h"

namespace dragon::event {

struct Block {
  WorkBlock block;
};
struct InputEnded {
  std::exception_ptr error;  // Null at the proper end.
};

using Event = std::variant<Block, InputEnded, WorkerEvent>;

class Inbox final : public WorkerEvents, public Mailbox<Event> {
 public:
  using Mailbox::post;
  void post(WorkerEvent event) override { Mailbox::post(std::move(event)); }
};

}  // namespace dragon::event
