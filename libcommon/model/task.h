// The unit of scheduling, and its result. A task does not change once it is planned, so any number
// of workers may hold it, and running it twice gives the same result.
#pragma once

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

// A serial message longer than this needs a SIMD lane to itself, and would hold up a GPU's batch.
constexpr u64 kShortMessageBytesMax = 256 * kKiB;
// A content-defined scan runs this many average chunks into the next span. By then the two scans
// have nearly always found a common cut.
constexpr u64 kOverlapChunks = 16;
// Tasks that may go to a server are kept this small, so that they stay in the cache on their way
// and a slow network delays little. A chain is idle between its links, so those are longer.
constexpr u64 kRemoteTaskBytes = 2 * kMiB;
constexpr u64 kRemoteLinkBytes = 8 * kMiB;

// One pass over one file. Results of an earlier attempt are ignored.
struct FileAttempt {
  bool operator==(const FileAttempt&) const = default;

  FileId file = 0;
  u32 number = 0;
};

// A byte range of one file, under every measure of the recipe. It may start and end anywhere.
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
  // Set if the span only mends a seam of this content-defined measure.
  std::optional<size_t> rescan_spec;

  // For each measure that is serial and in mid-piece at `offset`, its state there. Else empty.
  std::vector<std::optional<Partial>> states;
  // The bytes from `offset` to readable_end(). Nothing if the worker is to read them itself.
  std::optional<std::vector<SharedBytes>> inline_data;
};

using AlgorithmSet = std::bitset<kernels::kAlgorithmCount>;

// What a task asks of a worker.
struct Requirements {
  // Those of a task that has the spans of both.
  void add(const Requirements& other) {
    algorithms |= other.algorithms;
    long_messages |= other.long_messages;
    library_state |= other.library_state;
    bytes += other.bytes;
  }

  AlgorithmSet algorithms;
  // Whether it has serial messages longer than kShortMessageBytesMax.
  bool long_messages = false;
  // Whether it takes or leaves a library's private state.
  bool library_state = false;
  // To be read, overscan included.
  u64 bytes = 0;
};

using TaskId = u64;
using JobId = u64;

// Every queue serves the lowest first. A job ranks its tasks by file and offset, and a server by
// their fair-queuing tags.
using TaskRank = std::pair<u64, u64>;

struct Task {
  TaskId id = 0;
  RecipePtr recipe;
  std::vector<Span> spans;
  u64 bytes = 0;  // The spans' lengths, added up.
  Requirements requirements;
  // What is left of its chain after it, and cannot begin before it ends.
  u64 chain_bytes = 0;
  TaskRank rank{};
  std::optional<JobId> job{};  // Nothing for a task that a client has sent to a server.
  // It reads a file again to confirm a mismatch. So it trusts as little as it can: only the local
  // CPU runs it, and holes are read like data. It is left out of the workers' statistics.
  bool is_recheck = false;
};

using TaskPtr = std::shared_ptr<const Task>;

// What one measure found in one span.
struct Pieces {
  bool operator==(const Pieces&) const = default;

  // The end of a mergeable piece that began before the span.
  std::optional<Partial> head;
  // Of the other pieces that end in the span, back to back.
  std::vector<u8> digests;
  // For content-defined chunks only: each one's length, and whether it is all zero bytes.
  std::vector<u32> lengths;
  std::vector<bool> blank;
  // A piece that goes on after the span: its fragment of this span, or its serial state.
  std::optional<Partial> tail;
};

struct SpanResult {
  std::optional<InputError> input_error;
  std::vector<Pieces> by_spec;
};

struct TaskResult {
  TaskId task = 0;
  std::vector<SpanResult> spans;
  // What it cost this machine's processors: on average over many tasks, not for each.
  Seconds processor_time{};
};

// A request to scan again from a true cut, because the scan that began nearby is out of step.
struct Rescan {
  FileAttempt attempt;
  size_t spec = 0;
  u64 offset = 0;
  u64 length = 0;
};

AlgorithmSet algorithms_of(const Recipe& recipe);
Requirements requirements_of(const Recipe& recipe, const Span& span);

}  // namespace dragon
