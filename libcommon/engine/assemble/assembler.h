// Results in any order in; digests and chunks out, in input order. Every file has its place in line
// before any of its work is given out, so the order of completion cannot reach the output.
// No I/O. It belongs to the pipeline's thread.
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
  // What the assembler needs from the rest of the pipeline.
  struct Consumed {  // No carried byte before `offset` is needed again.
    FileId file;
    u64 offset;
  };
  struct Closed {  // Nothing more is to be planned for this reading.
    FileId file;
  };
  struct Reread {  // Look at the file afresh, then call restart() or fail().
    FileId file;
    FilePtr listed;
  };
  using Request = std::variant<Rescan, Consumed, Closed, Reread>;

  // `link_cache_bytes` is 0 if the listed inodes may not be those that are read.
  Assembler(RecipePtr recipe, ResultSink& report, size_t link_cache_bytes);

  struct Admission {
    FileId file;
    bool needs_reading;  // Not so for a further name of a hard-linked file.
  };
  Admission open(FilePtr file, bool is_inline);
  // Whether open() would take this for a further name.
  bool has_seen(const File& file) const { return links_.knows(file); }
  void accept(const Span& span, SpanResult result);
  FileAttempt restart(FileId file, FilePtr fresh);
  // For a file whose digests are known without reading it.
  void complete(FileId file, FileDigests digests);
  void fail(FileId file, InputError error);
  // Forgets a file that its source will send again. Refused once any of its chunks is reported.
  bool withdraw(FileId file);

  // Reports all that is next in line.
  void report();
  std::vector<Request> take_requests() { return std::exchange(requests_, {}); }

  // New work is worth starting only for files before this, if results are to stay near `bytes_max`.
  FileId plan_limit(size_t bytes_max) const;
  size_t record_bytes() const { return record_bytes_; }
  bool empty() const { return records_.empty(); }

  // Of the files opened so far. Bytes that need no reading count as done.
  u64 bytes_total() const { return bytes_total_; }
  u64 bytes_done() const { return bytes_done_; }

 private:
  struct Withdrawn {};

  struct Record {
    bool is_open() const { return std::holds_alternative<std::monostate>(outcome); }

    FilePtr file;
    FilePtr as_listed;
    bool is_inline = false;
    LinkCache::Part link = LinkCache::Part::none;
    bool being_read = false;
    bool chunks_reported = false;
    u32 attempt = 0;
    u64 bytes_total = 0;
    u64 bytes_done = 0;
    size_t result_bytes = 0;
    std::unique_ptr<FileAssembly> assembly;
    std::vector<ChunkRun> runs;
    std::variant<std::monostate, FileDigests, InputError, Withdrawn> outcome;
  };

  Record* find(FileId file);
  void stop_reading(FileId id, Record& record);
  void count_progress(Record& record, u64 total, u64 done);
  void count_results(Record& record);
  void copy_from_link(Record& record);
  void report_chunks(Record& record);
  void report_outcome(Record& record);

  RecipePtr recipe_;
  ResultSink& report_;
  LinkCache links_;
  std::deque<Record> records_;
  FileId first_ = 0;
  std::vector<Request> requests_;
  size_t record_bytes_ = 0;
  size_t result_bytes_ = 0;
  u64 bytes_total_ = 0;
  u64 bytes_done_ = 0;
};

}  // namespace dragon
