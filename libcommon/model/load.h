// A request to the Loader to read part of a file, and its answers.
#pragma once

#include <tuple>
#include <variant>

#include "model/task.h"

namespace dragon {

struct LoadId {
  bool operator<(const LoadId& other) const {
    return std::tie(job, rank, part) < std::tie(other.job, other.rank, other.part);
  }

  std::optional<JobId> job;  // Nullopt for a task that a client has sent to a server.
  u64 rank = 0;              // In a job, the FileId. Otherwise the task's rank, made unique.
  u32 part = 0;              // In a job, the attempt's number. Otherwise the span's index.
};

struct LoadRequest {
  LoadId id;
  FilePtr file;
  ByteRange range;
  // The requester needs this many consecutive bytes before it can let go of any.
  u64 bytes_needed = 0;
  // How many files should be read side by side to fill the SIMD lanes of a serial digest.
  u64 parallel_files = 1;
  bool reads_holes = false;        // See Task::is_recheck.
  bool reads_past_errors = false;  // Unreadable sectors are given as zeros, and the load goes on.
};

// A load's bytes arrive in order, in any number of these. The last is the first that is not `data`.
struct Loaded {
  enum class Kind : u8 {
    data,
    // All the bytes have arrived, and the file has not changed. `error` names any unreadable ones.
    complete,
    failed,
    // The device's data has turned out to be in the page cache, so workers should read the rest.
    // Only the loads of a job end in this way.
    returned,
  };

  LoadId id;
  Kind kind;
  SharedBytes bytes{};
  bool follows_error = false;  // Some of these bytes, or of the earlier ones, were unreadable.
  std::optional<InputError> error{};
};

// The answer to a request to stat a file again.
struct Examined {
  JobId job;
  FileId file;
  std::variant<FilePtr, InputError> found;
};

using LoaderEvent = std::variant<Loaded, Examined>;

}  // namespace dragon
