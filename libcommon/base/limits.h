// The hard limits: what is refused, or what bounds memory, descriptors and retries. dragon(7) lists
// those that a user can meet. Defaults and constants that only affect speed are beside the code
// that uses them.
#pragma once

#include <chrono>

#include "kernels/word.h"

namespace dragon {

constexpr u64 kKiB = 1024;
constexpr u64 kMiB = 1024 * kKiB;
constexpr u64 kGiB = 1024 * kMiB;

}  // namespace dragon

namespace dragon::limits {

// ---- Options

constexpr u64 kBlockBytesMin = 64 * kKiB;
constexpr u64 kBlockBytesMax = 256 * kMiB;

// A GPU's buffers. The smallest batch holds the known-answer test, and kernels address a batch with
// 31 bits. A device has 8 work queues, and further streams would wait for each other.
constexpr u64 kGpuStagingBytesMin = 64 * kKiB;
constexpr u64 kGpuStagingBytesMax = 64 * kMiB;
constexpr u64 kGpuBatchBytesMin = 256 * kKiB;
constexpr u64 kGpuBatchBytesMax = 1 * kGiB;
constexpr unsigned kGpuStreamsMax = 8;
constexpr unsigned kGpuReadersMax = 128;
// The largest value of off_t.
constexpr u64 kFileBytesMax = (u64{1} << 63) - 1;
constexpr u64 kChunkBytesMin = 512;
constexpr u64 kChunkBytesMax = 64 * kMiB;
// S3 takes parts of 5 MiB to 5 GiB; other stores that imitate it take smaller ones.
constexpr u64 kPartBytesMin = 512;
constexpr u64 kPartBytesMax = 5 * kGiB;
constexpr unsigned kThreadsMax = 1024;
// Below this a run would work, but could not keep to its budget.
constexpr u64 kMemoryBytesMin = 4 * kMiB;
constexpr u64 kRateMin = 64 * kKiB;

// ---- Files

// 64 times PATH_MAX. Also the longest line in a --files-from list.
constexpr size_t kPathBytesMax = 256 * kKiB;
// Symbolic links in one path, as in the kernel.
constexpr int kLinksFollowedMax = 40;
// Names being sorted, summed over a walk's current directory and its ancestors. The rest goes to
// $TMPDIR.
constexpr size_t kSortBytesMax = 16 * kMiB;
// What a Spool keeps in memory. The rest goes to $TMPDIR.
constexpr size_t kSpoolMemoryBytes = 2 * kMiB;
// The names that a walk keeps for its second pass: enough for tens of millions of files.
constexpr u64 kDirectoryLogBytesMax = 1 * kGiB;
// Files that are listed ahead of their turn, and results that wait for earlier ones, in $TMPDIR:
// enough for tens of millions of files.
constexpr u64 kQueueSpillBytesMax = 4 * kGiB;
// Devices whose files are hashed independently of each other. Any further ones share with these.
constexpr size_t kDeviceJobsMax = 256;
// Reads of a changing file: the first, a retry if it changed after it was listed, and one more.
constexpr u32 kReadAttemptsMax = 3;
// Failed reads of one file, after which no more is tried: each can take seconds on a dying disk.
constexpr unsigned kFailedReadsMax = 64;
// Reads in flight on one device, unless --readers says otherwise, and on all devices together. Each
// has a thread.
constexpr unsigned kDeviceDepthMax = 128;
constexpr unsigned kIoThreadsMax = 1024;
// Directory listings and batches of stat calls that a walk has in flight.
constexpr unsigned kWalkThreadsMax = 64;

// ---- The stream

// Enough to make a frame's overhead negligible, and few enough for hashing to start at once.
constexpr size_t kBlockEntriesMax = 512;
// Inline data in one block: one huge page, which is still in the cache when it is hashed.
constexpr size_t kInlineBytesMax = 2 * kMiB;
// The part of a frame that describes its data.
constexpr size_t kDescriptorBytesMax = 2 * kMiB;
// A file handle. Linux's have a type of 4 bytes and at most 128 more.
constexpr size_t kHandleBytesMax = 256;

// ---- Tasks

constexpr size_t kTaskSpansMax = 256;
// Retries, for each RetryReason, after which a task gets its last try. The limits for lost workers
// and transient errors are higher, since the task is seldom the cause.
constexpr unsigned kTaskFailuresMax = 3;
constexpr unsigned kTaskLossesMax = 8;
constexpr unsigned kTaskTransientErrorsMax = 24;

// ---- The protocol

// A request's data is sent in parts of this size, so that a PING can go between two of them.
constexpr size_t kPartBytes = 1 * kMiB;
// Enough for the longest content-defined span, including its overscan.
constexpr u64 kRequestBytesMax = 64 * kMiB;
// The pattern that a server repeats to generate data for a benchmark of its devices.
constexpr size_t kPatternBytes = 64 * kKiB;
constexpr u64 kResultBytesMax = 4 * kMiB;
constexpr size_t kSpecsMax = 16;
// A request's descriptor, and the paths in it. Files whose paths do not fit are sent as data.
constexpr size_t kRequestDescriptorBytesMax = 128 * kKiB;
constexpr size_t kRequestPathBytesMax = 96 * kKiB;
// A descriptor or a PING from a peer that has not yet been admitted.
constexpr size_t kUnadmittedBytesMax = 4 * kKiB;
constexpr size_t kDevicesMax = 1024;
constexpr size_t kServersMax = 1024;
constexpr unsigned kConnectionsMax = 16;
// A query is padded to this size, and a reply is smaller, so that UDP amplification is impossible.
constexpr size_t kDiscoveryQueryBytes = 256;
// Gateways on the way to one device.
constexpr size_t kGatewaysMax = 8;
// Shorter keys could be guessed. A longer file is not a key.
constexpr size_t kKeyBytesMin = 32;
constexpr size_t kKeyBytesMax = 64 * kKiB;
// AES-GCM is safe for about 389 GB under one key.
constexpr u64 kBytesPerTrafficKey = 64 * kGiB;

// ---- The server

constexpr unsigned kClientsMax = 65536;
constexpr u64 kServerMemoryBytesMin = 32 * kMiB;
// Requests that one connection may have unanswered.
constexpr u32 kWindowRequests = 1024;
// Probes, and peers that have yet to say HELLO. A new one evicts the oldest.
constexpr size_t kUnadmittedPeersMax = 256;
// Limits on a probe's requests, since it does not count toward --max-clients.
constexpr u64 kProbeRequestBytesMax = 1 * kMiB;
constexpr u64 kProbeRequestsPerDevice = 16;
// Memory per connection that is outside the budget: a frame's descriptor, its spans, and TLS.
constexpr u64 kConnectionBytesMax = 1 * kMiB;
// A server's or a client's connections through UCX. Each takes memory outside the budget.
constexpr size_t kUcxConnectionsMax = 256;
// Messages that a peer may have announced through UCX beyond those that have been received.
constexpr u64 kUcxMessagesAheadMax = 64;
// The server stops reading from a peer that has left this much of its responses unread.
constexpr u64 kUnreadBytesMax = 2 * kMiB;

// ---- HTTP

// Connections to dragon-serve --metrics, and to dragon-probe --web. One address may have half.
constexpr unsigned kScrapersMax = 32;
constexpr unsigned kViewersMax = 256;
constexpr std::chrono::seconds kHttpIdleMax{5};
// The request line and the headers. No request's body is read.
constexpr size_t kHttpRequestBytesMax = 32 * kKiB;
// The audits that a dashboard shows. Each has a thread.
constexpr size_t kAuditsShownMax = 256;

// ---- Checks, audits and analyses

// A path of the greatest length, with every byte escaped as JSON, and its digests.
constexpr size_t kLineBytesMax = 8 * kPathBytesMax;
// SQLite limits a path to 512 bytes, including the "-journal" that it appends.
constexpr size_t kDatabasePathBytesMax = 504;
// Changed files whose mtime moved by a time zone offset wait for an unchanged file to show the same
// shift. When this many are waiting, they are classified as edits.
constexpr size_t kUndecidedFilesMax = 10000;
// About 2,000 chunks: the estimate is then good to a few per cent.
constexpr u64 kIndexBytesMin = 64 * kKiB;
constexpr size_t kChunkingsMax = 8;

// ---- Comparisons

// One message between dragon-diff and a side: a path, and the attributes of its entry.
constexpr size_t kDiffMessageBytesMax = 8 * kMiB;
// What a side may list beyond the entries that have been compared, in estimated memory.
constexpr size_t kDiffWindowBytes = 4 * kMiB;
// A MISSING or EXTRA line waits for a name in another case or Unicode form while so many later
// entries are compared, or until the lines that wait behind it take so much memory.
constexpr u64 kTwinDistanceMax = 100000;
constexpr size_t kTwinSearchBytesMax = 16 * kMiB;

// ---- Configuration

constexpr size_t kConfigBytesMax = 256 * kKiB;
constexpr size_t kConfigExpandedBytesMax = 1 * kMiB;
constexpr size_t kConfigDepthMax = 16;
constexpr size_t kConfigListItemsMax = 1024;

}  // namespace dragon::limits
