// --state: the digests of files, for as long as those do not change. A wrong one costs only a call
// that the kernel refuses. Failures throw Error. Belongs to one thread.
#pragma once

#include "io/database.h"

namespace dragon::dedup {

class State {
 public:
  // The digests of consecutive chunks, joined, and the offset of the first chunk.
  using Visitor = std::function<void(u64 offset, std::string_view digests)>;

  // `chunk_bytes` is 0 for whole files. Each size has records of its own.
  State(const std::string& path, u64 chunk_bytes);

  // If all the file's digests are known, gives them to `visit` and returns true.
  bool load(const File& file, const Visitor& visit);
  // Call add() from offset 0 on, and then keep().
  void add(const File& file, u64 offset, std::string_view digests);
  void keep(const File& file);

  void forget(const File& file);
  // For when a worker has been caught returning wrong digests.
  void forget_this_run();

  void commit() { database_.commit(); }
  // Removes the records that no run has used for a long time, and commits.
  void close();

  bool is(const File& file, const Root& root) const { return database_.is(file, root); }

 private:
  std::string key_of(const File& file) const;
  bool has_all_digests(const std::string& key, u64 file_bytes);
  void remove(const std::string& key);

  Database database_;
  u64 chunk_bytes_;
  i64 now_;  // In microseconds. It also tells this run's records from others.
};

}  // namespace dragon::dedup
