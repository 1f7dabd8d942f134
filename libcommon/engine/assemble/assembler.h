// Turns one job's span results, which arrive in any order, into file results in input order. A file
// gets its place in that order before any of its tasks is planned, so the order of completion
// cannot affect the output. No I/O. It belongs to the engine's thread.
#pragma once

#include <deque>
#include <memory>
#include <utility>
#include <variant>

#include "engine/assemble/file_assembly.h"
#include "engine/assemble/link_cache.h"

namespace dragon {

class Assembler {
 public:
  // What the assembler asks its owner to do.
  struct Consumed {  // Free the inline data before `offset`.
    FileId file;
    u64 offset;
  };
  struct Closed {  // Plan nothing more for this attempt at the file.
    FileId file;
  };
  struct Examine {  // Stat the file again, and pass the answer to examined().
    FileId file;
    FilePtr listed;
  };
  using Request = std::variant<Rescan, Consumed, Closed, Examine>;

  // Pass 0 to disable the LinkCache when the listed inodes may not be the ones read, as with -C.
  explicit Assembler(size_t link_cache_bytes) : links_(link_cache_bytes) {}

  struct Admission {
    FileId file;
    bool needs_reading;  // False for an extra hard link of a file that is read under another name.
  };
  Admission open(Submission submission, ReadMode mode);
  // These two are valid until the file's last result is taken.
  const Submission& submission(FileId file) const { return record_of(file).submission; }
  ReadMode mode(FileId file) const { return record_of(file).mode; }
  bool is_being_read(FileId file) const { return file >= first_ && record_of(file).is_being_read; }
  // Whether results of this attempt are still wanted.
  bool is_current(FileAttempt attempt) const {
    return is_being_read(attempt.file) && record_of(attempt.file).attempt == attempt.number;
  }

  // Begins another attempt at a file that is being read, from where the results so far end.
  ResumePoint restart(FileId file, ReadMode mode);
  void note_planned(FileId file) { find(file)->is_planned = true; }
  // `worker` is the one whose statistics include the span, if any. See take_unused_work().
  void accept(const Span& span, SpanResult&& result, std::optional<WorkerId> worker = {});
  // The attempt has failed. If the file has changed, it may get another.
  void accept(FileAttempt attempt, InputError error);
  // Returns whether the file is to be read again.
  bool examined(FileId file, std::variant<FilePtr, InputError> found);
  // For a file whose digests are known without reading it.
  void complete(FileId file, FileDigests digests);
  // Parts of the file were unreadable and are hashed as zeros. It gives its chunks, and then this
  // error in place of its digests.
  void note_damage(FileId file, InputError error);
  bool is_damaged(FileId file) const { return record_of(file).damage != nullptr; }
  void fail(FileId file, InputError error);
  // Drops a file that its source will send again. Returns false if any of its chunks was delivered.
  bool withdraw(FileId file);

  // The files that have no digests or error yet.
  std::vector<FileId> open_files() const;
  // The files with this st_dev that are being read with ReadMode::cached.
  std::vector<FileId> cached_files_on(u64 device) const;

  // Whether the file has several hard links, and none of them is in the LinkCache.
  bool fills_link_cache(FileId file) const {
    return record_of(file).link == LinkCache::Part::fills;
  }
  // For such a file: makes it use the result of an earlier link that the cache had evicted.
  void restore_link(FileId file, LinkCache::Result result);
  LinkCache& links() { return links_; }
  bool uses_link_cache() const { return !links_.empty(); }

  // Appends the results that are next in input order.
  void take_results(std::vector<FileResult>& results);
  std::vector<Request> take_requests() { return std::exchange(requests_, {}); }
  // The spans that were hashed in vain, for attempts that have since been replaced.
  std::vector<UnusedWork> take_unused_work() { return std::exchange(unused_work_, {}); }

  // Start new work only for files before the returned id, to keep waiting results near `bytes_max`.
  FileId plan_limit(size_t bytes_max) const;
  // The memory of the open files, apart from their results.
  size_t record_bytes() const { return record_bytes_ + links_.excess_bytes(); }
  FileId first_file() const { return first_; }
  bool empty() const { return records_.empty(); }

  // Totals for the files opened so far. Bytes that need no reading count as done.
  u64 bytes_total() const { return bytes_total_; }
  u64 bytes_done() const { return bytes_done_; }

 private:
  struct Record {
    bool is_open() const { return !is_withdrawn && outcome.index() == 0; }

    Submission submission;
    FilePtr first_name;  // As it was listed, if it fills the link cache.
    LinkCache::Part link = LinkCache::Part::none;
    // For an extra hard link, which is never opened: whether a new stat() matched its listing.
    std::optional<bool> is_link_unchanged;
    ReadMode mode = ReadMode::blocking;
    bool is_being_read = false;
    bool is_planned = false;  // It has passed the lookups, and is with the planner.
    bool is_withdrawn = false;
    bool has_given_chunks = false;
    u32 attempt = 0;
    u32 changes = 0;  // How often the file was found changed, and read again.
    u64 bytes_total = 0;
    u64 bytes_done = 0;
    size_t result_bytes = 0;
    std::unique_ptr<FileAssembly> assembly;
    std::unique_ptr<InputError> damage;
    std::vector<ChunkRun> runs;
    decltype(FileResult::outcome) outcome;
  };

  const Record& record_of(FileId file) const { return records_.at(file - first_); }
  Record* find(FileId file);
  void finish_if_complete(FileId id, Record& record);
  void stop_reading(FileId id, Record& record);
  void count_progress(Record& record, u64 total, u64 done);
  void count_results(Record& record);
  void copy_from_link_cache(Record& record);
  void copy_to_link_cache(const Record& record);

  LinkCache links_;
  std::deque<Record> records_;
  FileId first_ = 0;
  std::vector<Request> requests_;
  std::vector<UnusedWork> unused_work_;
  size_t record_bytes_ = 0;
  size_t result_bytes_ = 0;
  u64 bytes_total_ = 0;
  u64 bytes_done_ = 0;
};

// Estimates, for the memory budgets.
size_t memory_of(const Submission& submission);
size_t memory_of(const std::vector<ChunkRun>& runs);

}  // namespace dragon
