// A chunk listing: a line for each chunk, and the records that let a reader know it is whole.
#pragma once

#include "base/parallel_for.h"
#include "formats/manifest/style.h"
#include "io/output.h"

namespace dragon {

// The listing's last line, which holds the count of files.
std::string listing_end(const Style& style, u64 files);

class ListingWriter final : public ResultSink {
 public:
  // With many `hashing_threads`, the lines are formatted on several threads to keep up with them.
  ListingWriter(const DigestSpec& spec, const Style& style, Output& output,
                unsigned hashing_threads = 1);

  void chunks(const File& file, const ChunkRun& run) override;
  void file_done(const File& file, const FileDigests& digests) override;
  void file_failed(const File& file, const InputError& error) override;

  // Writes the last line, which marks the listing complete. Call it only if the input was.
  void finish();

 private:
  void begin_once();
  void write_file_record(const File& file, std::string_view status, u64 size);

  DigestSpec spec_;
  Style style_;
  Output& output_;
  bool begun_ = false;
  u64 file_count_ = 0;
  std::vector<std::string> buffers_;  // One for each thread.
  ParallelFor parallel_for_;
};

}  // namespace dragon
