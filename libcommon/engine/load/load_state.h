// The progress of one LoadRequest, and the operations that the Loader's threads run for it.
#pragma once

#include <atomic>
#include <map>
#include <variant>

#include "model/load.h"

namespace dragon {

class OpenFile;

// Guarded by the Loader's lock, except that any thread may read `request` and `is_stopping`.
struct LoadState {
  enum class Phase : u8 { waiting, opening, reading, ended };

  // A block that was read, or the error that reading it gave.
  struct Block {
    u64 end;
    SharedBytes bytes;
    std::optional<InputError> error{};
  };

  explicit LoadState(LoadRequest given_request) : request(std::move(given_request)) {}

  const LoadRequest request;
  Phase phase = Phase::waiting;
  std::atomic<bool> is_stopping = false;  // It ends as soon as it has no operation in flight.
  unsigned operations = 0;                // In flight.
  std::shared_ptr<OpenFile> file{};

  u64 requested_end = 0;
  u64 delivered_end = 0;
  std::map<u64, Block> early_blocks{};  // By offset.
  std::optional<InputError> damage{};   // The unreadable sectors so far.

  // See LoadBudget.
  u64 block_bytes_max = 0;
  u64 reserved_bytes = 0;
  u64 held_bytes = 0;
  bool is_forgotten = false;
  u64 seniority = 0;  // For a server's load: how many such loads came before it.
  // See ReadOrder.
  u64 disk_position = 0;
};

using LoadPtr = std::shared_ptr<LoadState>;

namespace operation {

// Opens the file if `file` is null, reads a block if `range` is set, and then perhaps verifies it.
struct Read {
  LoadPtr load;
  std::shared_ptr<OpenFile> file;
  std::optional<ByteRange> range{};
  u64 buffer_bytes = 0;
  bool verifies = false;
  bool is_last = false;  // The file is closed afterwards.
};
// Closing a file can block too.
struct Close {
  LoadPtr load;
  std::shared_ptr<OpenFile> file;
};
// Finds out where the files are on the disk.
struct Locate {
  std::vector<LoadPtr> loads;
};
// Stats a file again.
struct Examine {
  JobId job;
  FileId id;
  FilePtr file;
};

}  // namespace operation

using Operation =
    std::variant<operation::Read, operation::Close, operation::Locate, operation::Examine>;

struct OperationResult {
  std::shared_ptr<OpenFile> file{};  // If a Read has opened it.
  SharedBytes bytes{};
  u64 data_bytes = 0;  // Those of them that were not in a hole.
  std::optional<InputError> error{};
  bool has_failed_too_often = false;
  bool was_skipped = false;  // The load was stopped while this Read waited for --rate.
  bool opened_file = false;
  bool was_cached = false;
  std::vector<u64> disk_positions{};
  FilePtr examined{};
  Clock::duration latency{};
};

}  // namespace dragon
