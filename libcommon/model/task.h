// The unit of scheduling, and its result. A task does not change once it is planned, so any number
// of workers may hold it, and running it twice gives the same result.
#pragma once

#include <algorithm>
#include <bitset>
#include <optional>
#include <vector>

#include "base/buffer.h"
#include "base/limits.h"
#include "base/units.h"
#include "model/file.h"
#include "model/input_error.h"
#include "model/recipe.h"

namespace dragon {

// A serial message (one that must be hashed in order, as for MD5) is called long above this size.
// It then needs a SIMD lane to itself, and would delay a GPU's batch.
constexpr u64 kShortMessageBytesMax = 256 * kKiB;
// A content-defined scan runs this many average chunks into the next span. By then the two scans
// have nearly always found a common cut.
constexpr u64 kOverlapChunks = 16;
// Tasks that may go to a server are kept small, so that their data stays in the CPU cache and a
// slow network delays little. Chains (see plan/layout.h) idle between links, so links are longer.
constexpr u64 kRemoteTaskBytes = 2 * kMiB;
constexpr u64 kRemoteLinkBytes = 8 * kMiB;

// One pass over one file. Results of an earlier attempt are ignored.
struct FileAttempt {
  bool operator==(const FileAttempt&) const = default;

  FileId file = 0;
  u32 number = 0;
};

// A byte range of one file, to be hashed for every spec in the recipe. It needs no alignment.
struct Span {
  u64 end() const { return offset + length; }
  u64 readable_end() const { return end() + overscan; }

  FileAttempt attempt;
  FilePtr file;
  u64 offset = 0;
  u64 length = 0;

  // Content-defined scans start at `offset` as though a chunk did, and stop at the first cut that
  // is at least `overlap` past the end. They may read `overscan` bytes past it to get there.
  u64 overlap = 0;
  u64 overscan = 0;
  // Whether the file ends at readable_end(). If not, at least one byte follows.
  bool reaches_file_end = false;
  // Set for a Rescan: the index of the one content-defined spec that the span computes.
  std::optional<size_t> rescan_spec;

  // By spec: the hash state at `offset`, for serial specs in mid-piece. Empty if there are none.
  std::vector<std::optional<Partial>> states;
  // The bytes from `offset` to readable_end(), or nullopt if the worker must read them itself.
  std::optional<std::vector<SharedBytes>> inline_data;
  ReadMode mode = ReadMode::blocking;
};

using AlgorithmSet = std::bitset<kernels::kAlgorithmCount>;

// What a task asks of a worker.
struct Requirements {
  // Merges in the requirements of another span or task.
  void add(const Requirements& other) {
    algorithms |= other.algorithms;
    long_messages |= other.long_messages;
    library_state |= other.library_state;
    bytes += other.bytes;
  }

  AlgorithmSet algorithms;
  // Whether it has serial messages longer than kShortMessageBytesMax.
  bool long_messages = false;
  // Whether it starts from or returns a hash state of a Parallelism::library algorithm.
  bool library_state = false;
  // The bytes to read, including overscan.
  u64 bytes = 0;
};

using TaskId = u64;
using JobId = u64;
using WorkerId = size_t;

// Every queue serves the lowest first. A job ranks its tasks by file and offset, and a server by
// their fair-queuing tags.
using TaskRank = std::pair<u64, u64>;

struct Task {
  TaskId id = 0;
  RecipePtr recipe;
  std::vector<Span> spans;
  u64 bytes = 0;  // The spans' lengths, added up.
  Requirements requirements;
  // The bytes of its chain that come after this task, and so must wait for it.
  u64 chain_bytes = 0;
  TaskRank rank{};
  std::optional<JobId> job{};  // Unset for a task that a client has sent to a server.
  // The task re-reads a file to confirm a mismatch. To rule out other causes, only the local CPU
  // runs it, and holes are read like data. It is left out of the workers' statistics.
  bool is_recheck = false;
};

using TaskPtr = std::shared_ptr<const Task>;

// The result of one digest spec for one span.
struct Pieces {
  bool operator==(const Pieces&) const = default;

  // The end of a mergeable piece that began before the span.
  std::optional<Partial> head;
  // The digests of the other pieces that end in the span, concatenated.
  std::vector<u8> digests;
  // For content-defined chunks only: each one's length, and whether it is all zero bytes.
  std::vector<u32> lengths;
  std::vector<bool> blank;
  // A piece that goes on after the span: its fragment of this span, or its serial state.
  std::optional<Partial> tail;
};

struct SpanResult {
  bool missed_cache() const {
    return input_error && input_error->kind == InputError::Kind::not_cached;
  }

  std::optional<InputError> input_error;
  std::vector<Pieces> by_spec;
};

struct TaskResult {
  bool missed_cache() const { return std::ranges::any_of(spans, &SpanResult::missed_cache); }

  TaskId task = 0;
  std::vector<SpanResult> spans;
  // Local CPU time. Accurate as an average over many tasks, but not for each one.
  Seconds processor_time{};
};

// A request to repeat a content-defined scan from a known chunk boundary. See CdcMerger.
struct Rescan {
  FileAttempt attempt;
  size_t spec = 0;
  u64 offset = 0;
  u64 length = 0;
};

// Where an attempt at a file starts. Everything before `offset` has been hashed already.
struct ResumePoint {
  FileAttempt attempt;
  u64 offset = 0;
  std::vector<std::optional<Partial>> states{};  // As in Span.
  std::vector<Rescan> rescans{};                 // Those that are still needed before `offset`.
};

// The Span::states of the span that follows the one with these results.
std::vector<std::optional<Partial>> serial_states_after(const Recipe& recipe,
                                                        const std::vector<Pieces>& by_spec);

AlgorithmSet algorithms_of(const Recipe& recipe);
Requirements requirements_of(const Recipe& recipe, const Span& span);

}  // namespace dragon
