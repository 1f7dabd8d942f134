// Every limit, with its reason. dragon(7) lists those that a user can meet.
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
constexpr u64 kBlockBytesDefault = 16 * kMiB;
constexpr u64 kBlockBytesMax = 256 * kMiB;
constexpr u64 kChunkBytesMin = 512;
constexpr u64 kChunkBytesMax = 64 * kMiB;
// S3 takes parts of 5 MiB to 5 GiB; other stores that imitate it take smaller ones.
constexpr u64 kPartBytesMin = 512;
constexpr u64 kPartBytesMax = 5 * kGiB;
constexpr unsigned kThreadsMax = 1024;
// Below this a run works, but could not keep to its budget.
constexpr u64 kMemoryBytesMin = 4 * kMiB;
constexpr u64 kMemoryBytesDefaultMin = 64 * kMiB;
constexpr u64 kMemoryBytesDefaultPerThread = 16 * kMiB;
// By default, neither the buffers nor an index take more than one part in this of usable memory.
constexpr u64 kMemoryDefaultShare = 4;

// ---- Walking

// Sixty-four times PATH_MAX. It also ends a line of a file list that would never end.
constexpr size_t kPathBytesMax = 256 * kKiB;
// A file handle in a stream. Linux's have a type of 4 bytes and at most 128 more.
constexpr size_t kHandleBytesMax = 256;
// Names being sorted, over all the directories that a walk is inside. The rest goes to $TMPDIR.
constexpr size_t kSortBytesMax = 16 * kMiB;
// Read at a time from each sorted run on disk.
constexpr size_t kSortRunBufferBytes = 16 * kKiB;
// What a Spool keeps in memory. The rest goes to $TMPDIR.
constexpr size_t kSpoolMemoryBytes = 2 * kMiB;
// The names that a walk keeps for its second pass: those of some tens of millions of files.
constexpr u64 kDirectoryLogBytesMax = 1 * kGiB;
// Files in /proc and /sys claim to be empty, or a page long.
constexpr u64 kPseudoFileBytesMax = 64 * kKiB;
// The standard streams, the output, the walk, temporary files and the like.
constexpr size_t kDescriptorsReserved = 16;
// For each thread that reads: a directory, one more while it descends, and a file.
constexpr size_t kDescriptorsPerReaderMin = 3;
// What libuv opens for an event loop, at most.
constexpr size_t kDescriptorsPerLoop = 7;

// ---- The stream

// Enough to make a frame's overhead vanish, few enough for hashing to start at once.
constexpr size_t kBlockEntriesMax = 512;
// Bytes that travel in one block: one huge page, and still in the cache when they are hashed.
constexpr size_t kInlineBytesMax = 2 * kMiB;
// The most that Linux lets an ordinary user ask for, by default.
constexpr size_t kPipeBytes = 1 * kMiB;
// A block is closed once its paths and messages pass the first; a reader refuses the second.
constexpr size_t kBlockTextBytes = 512 * kKiB;
constexpr size_t kDescriptorBytesMax = 2 * kMiB;
// Blocks that a source may have read, or be reading, ahead of the pipeline.
constexpr size_t kSourceCredits = 3;
// Blocks counted for the progress display and held in memory. Further ones wait in $TMPDIR.
constexpr size_t kPrescanBlocksMax = 16;
// Some millions of files. Past it, the display has to make do with a lower bound.
constexpr u64 kPrescanSpillBytesMax = 1 * kGiB;

// ---- Planning

// The first reading, one for a change since the file was listed, and one more.
constexpr u32 kReadAttemptsMax = 3;
// Smaller tasks would spend too much of their time being scheduled.
constexpr u64 kTaskBytesMin = 1 * kMiB;
constexpr size_t kTaskSpansMax = 256;
// Bounds the size of one task's result when chunks are tiny.
constexpr u64 kSpanPiecesMax = 16384;
// A chain stands still between two links, so links read by reference are this many blocks long.
constexpr u64 kLinkBlocks = 4;
// A serial message longer than this needs a lane to itself: it would hold up a GPU's batch.
constexpr u64 kShortMessageBytesMax = 256 * kKiB;
// Tasks of long messages are kept this small, so that threads can share them out evenly.
constexpr u64 kLongPackBytes = 2 * kMiB;
// A content-defined scan runs this many average chunks into the next span, by when the two scans
// have nearly always fallen into step.
constexpr u64 kOverlapChunks = 16;

// ---- Scheduling

// Planned and not yet given out: how far the scheduler looks for a task that suits an idle worker.
constexpr size_t kWaitingTasksMax = 32;
// A longer gap between two looks at a GPU means that the process was not running.
constexpr std::chrono::seconds kGpuCheckGapMax{2};

// A worker's tasks are given to another as well after this many times the time expected, plus the
// grace, which covers a hiccup of the operating system or a lost packet.
constexpr double kDeadlineFactor = 3;
constexpr std::chrono::milliseconds kDeadlineGrace{500};
// How often running tasks are looked over for deadlines and stragglers.
constexpr std::chrono::milliseconds kReviewInterval{4};
// A copy of a straggler must promise to save this much.
constexpr std::chrono::milliseconds kStragglerGainMin{5};
// Workers that may hold one task at once.
constexpr size_t kTaskCopiesMax = 3;
// Setbacks after which a task gets its last try. Losses and damage are seldom the task's fault.
constexpr unsigned kTaskFailuresMax = 3;
constexpr unsigned kTaskLossesMax = 8;
constexpr unsigned kTaskTransientErrorsMax = 24;
// Work queued on a server, beyond what covers the latency. More only delays the output.
constexpr std::chrono::milliseconds kRemoteQueueMax{200};
// Failed tasks that one worker is warned about. The rest are only counted.
constexpr u64 kWorkerWarningsMax = 10;
// The share of other workers' results that the CPU computes again.
constexpr double kCrossCheckDefault = 0.001;
// How long an error counts against a worker.
constexpr std::chrono::seconds kErrorMemory{10};
// A server is worth feeding while that takes less than this share of the processor time that
// hashing would. Threads that wake one another cost a little more than their clocks show.
constexpr double kWorthwhileCost = 0.8;
// A worker that costs more than it gives is tried again this often, in case that has changed.
constexpr std::chrono::seconds kCostRetryInterval{2};

// ---- Workers

// What a CPU thread reads before it hashes: with its working data, this stays in a level-2 cache.
constexpr size_t kReadBatchBytes = 256 * kKiB;
constexpr size_t kReadBatchBytesMax = 1 * kMiB;
// Cached data is mapped, and not copied, in spans of at least the first. One thread keeps about the
// second mapped in, or a large page for each lane. Each unmapping interrupts all the other threads.
constexpr u64 kMappedSpanBytesMin = 1 * kMiB;
constexpr size_t kMappedBytes = 16 * kMiB;
constexpr unsigned kMappingThreadsMax = 8;
// The least that is read for one lane at a time.
constexpr size_t kLaneSliceBytes = 16 * kKiB;
// Holds a thousand chunks of the usual size, which a GPU needs to be busy.
constexpr size_t kGpuSlotBytesMax = 16 * kMiB;
constexpr size_t kGpuSlotBytesMin = 256 * kKiB;
// One thread fills pinned memory at 7 GB/s or more, and PCIe 5 takes 56.
constexpr unsigned kGpuReadersMin = 2;
constexpr unsigned kGpuReadersMax = 8;

// ---- The network

// A request's data travels in parts of this size, between which a PING can pass.
constexpr size_t kPartBytes = 1 * kMiB;
// Tasks are kept this small if they may go to a server: they stay in the cache on their way, and
// a slow link holds up little. A chain stands still between links, so those are longer.
constexpr u64 kRemoteTaskBytes = 2 * kMiB;
constexpr u64 kRemoteLinkBytes = 8 * kMiB;
constexpr u64 kRemoteScanBytesMax = 16 * kMiB;
// Room for the longest content-defined scan, with what it reads beyond its end.
constexpr u64 kRequestBytesMax = 64 * kMiB;
// What a server repeats to make data for a benchmark of its devices.
constexpr size_t kPatternBytes = 64 * kKiB;
constexpr u64 kResultBytesMax = 4 * kMiB;
constexpr size_t kSpecsMax = 16;
// A request's descriptor. Its paths may take the second; past that, bytes are sent instead.
constexpr size_t kRequestDescriptorBytesMax = 128 * kKiB;
constexpr size_t kRequestPathBytesMax = 96 * kKiB;
// A descriptor or a PING from a peer that has not yet been admitted.
constexpr size_t kUnadmittedBytesMax = 4 * kKiB;
constexpr size_t kDevicesMax = 1024;
constexpr size_t kServersMax = 1024;
// One loop moves about 25 Gb/s in plain text, and a third of that in TLS.
constexpr unsigned kConnectionsDefaultMax = 4;
constexpr unsigned kConnectionsMax = 16;
// Read and waiting for one connection: enough for the link never to wait for the disk.
constexpr u64 kUnsentBytesMax = 8 * kMiB;
// Tasks that a remote device is given beyond its own window, to cover the way there and back.
constexpr size_t kTasksUnderWay = 24;

constexpr std::chrono::seconds kConnectTimeoutDefault{5};
// Long enough to type a password.
constexpr std::chrono::seconds kSshTimeoutDefault{30};
// How long ssh has to end by itself, and then again after SIGTERM.
constexpr std::chrono::milliseconds kChildEndMax{200};
// The end of what ssh writes to standard error, which is kept to explain a failure.
constexpr size_t kSshErrorBytesMax = 400;
// A query is padded to this size, and a reply is smaller, so that nobody can amplify traffic.
constexpr size_t kDiscoveryQueryBytes = 256;
// Gateways on the way to one device.
constexpr size_t kGatewaysMax = 8;
constexpr unsigned kReconnectsMax = 5;
// A connection that has lasted this long was a success, even if it had nothing to do.
constexpr std::chrono::seconds kSteadyConnection{10};
// Shorter keys could be guessed. A longer file is not a key.
constexpr size_t kKeyBytesMin = 32;
constexpr size_t kKeyBytesMax = 64 * kKiB;
// AES-GCM is good for about 389 GB under one key.
constexpr u64 kBytesPerTrafficKey = 64 * kGiB;

// ---- The server

constexpr u16 kPortDefault = 9876;
constexpr unsigned kClientsDefault = 64;
constexpr unsigned kClientsMax = 65536;
constexpr u64 kServerMemoryBytesMin = 32 * kMiB;
constexpr u64 kServerMemoryBytesDefaultMin = 256 * kMiB;
constexpr u64 kServerMemoryBytesDefaultPerThread = 32 * kMiB;
// Requests that one connection may have unanswered.
constexpr u32 kWindowRequests = 1024;
// Probes, and peers that have yet to say HELLO. One more pushes out the oldest.
constexpr size_t kUnadmittedPeersMax = 256;
// What a probe may ask, since it does not count as a client.
constexpr u64 kProbeRequestBytesMax = 1 * kMiB;
constexpr u64 kProbeRequestsPerDevice = 16;
// A peer has this long to say HELLO, and to send or take each kProgressBytesMin of what is under
// way. It may be idle three times as long.
constexpr std::chrono::seconds kPeerTimeoutDefault{10};
constexpr u64 kProgressBytesMin = 64 * kKiB;
// Once a client has waited this long for memory, the patience with those who hold it is short.
constexpr std::chrono::milliseconds kMemoryWaitMax{300};
constexpr std::chrono::seconds kPeerTimeoutUnderPressure{1};
// Requests that cost more than the longest link of a chain share half of the memory.
constexpr u64 kOrdinaryRequestBytesMax = 12 * kMiB;
// What a connection can take outside the budget: a descriptor, its spans, and TLS.
constexpr u64 kConnectionBytesMax = 1 * kMiB;
// A peer that has this much to read is not read from.
constexpr u64 kUnreadBytesMax = 2 * kMiB;
// Connections to --metrics, of which one address may have half, and how long each may be idle.
constexpr unsigned kScrapersMax = 32;
constexpr std::chrono::seconds kScraperIdleMax{5};
// Lines that peers can cause in the log: at once, and then each second.
constexpr unsigned kPeerLogBurst = 200;
constexpr unsigned kPeerLogRate = 5;

// ---- Verifying

// A path of the greatest length, with every byte escaped as JSON, and its digests.
constexpr size_t kLineBytesMax = 8 * kPathBytesMax;
// SQLite has room for 512 bytes, and adds "-journal".
constexpr size_t kDatabasePathBytesMax = 504;
// A new ledger keeps a check of each range, to say where a file has rotted: 500 bytes to the GiB.
constexpr u64 kAuditRangeBytes = 16 * kMiB;
// Changed files whose time has moved by a time zone's offset. If so many have come without one
// unchanged file that shows the same shift, they are taken for edits.
constexpr size_t kUndecidedFilesMax = 10000;
// A thread asks the disk for this many files at once. For longer spans than the second, the
// kernel's own reading ahead does better.
constexpr size_t kFilesAheadMax = 32;
constexpr u64 kSpanAheadBytesMax = 512 * kKiB;
// Reads that bypass the cache start and end at multiples of the first, and are the second long.
constexpr size_t kDirectAlignment = 4 * kKiB;
constexpr size_t kDirectReadBytes = 2 * kMiB;
constexpr u64 kRateMin = 64 * kKiB;

// ---- Analysing

constexpr u64 kIndexBytesDefault = 1 * kGiB;
// About 2,000 chunks: the estimate is then good to a few per cent.
constexpr u64 kIndexBytesMin = 64 * kKiB;
constexpr size_t kChunkingsMax = 8;
// Chunks of one file that wait outside the index until the file is known to count.
constexpr size_t kProvisionalChunksMax = 65536;
constexpr size_t kTopPathsShown = 10;
constexpr size_t kTopPathsKept = 256;
// Deeper directories count as part of the one at this depth.
constexpr size_t kTopPathDepthMax = 64;
// Chunks are compressed until the standard error of the saving is this low, or the sample runs out.
constexpr double kCompressionErrorMax = 0.015;
constexpr size_t kCompressedChunksMax = 2048;
// Four times as far as LZ4 looks back, and eight times as far as zlib.
constexpr size_t kCompressedPieceBytesMax = 256 * kKiB;

// ---- Configuration

constexpr size_t kConfigBytesMax = 256 * kKiB;
constexpr size_t kConfigExpandedBytesMax = 1 * kMiB;
constexpr size_t kConfigDepthMax = 16;
constexpr size_t kConfigListItemsMax = 1024;

// ---- Output

constexpr size_t kOutputBufferBytes = 128 * kKiB;
// As in the kernel.
constexpr int kLinksFollowedMax = 40;
// How often the output is flushed and the progress display is offered new figures.
constexpr std::chrono::milliseconds kTick{100};

}  // namespace dragon::limits
