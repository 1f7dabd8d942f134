// WorkBlocks from the file system: walks the operands, reads what must be carried, and splits.
#pragma once

#include <atomic>
#include <functional>

#include "base/limits.h"
#include "engine/sources/source.h"
#include "engine/split/splitter.h"
#include "io/file_list.h"
#include "io/sequential_file.h"
#include "io/walk.h"

namespace dragon {

struct SplitSettings {
  std::vector<std::string> operands;
  std::optional<std::string> files_from;
  bool null_separated = false;
  std::optional<std::string> directory;
  WalkSettings walk;
  u64 block_bytes = limits::kBlockBytesDefault;
  bool inline_only = false;
  // Files to leave out without a word. May be empty.
  FileFilter skip;
  // Further operands, until it gives none, and what ends its wait for them. These may be empty too.
  std::function<std::optional<std::string>()> more_operands;
  std::function<void()> on_cancel;
};

class FileSource final : public Source {
 public:
  // Throws Error if the directory or the list of files cannot be opened.
  explicit FileSource(SplitSettings settings);

  const StreamHeader& header() const override { return header_; }
  std::optional<WorkBlock> next() override;
  void cancel() override;
  size_t bytes_in_use() const override { return pool_.bytes_in_use(); }

 private:
  // A file whose bytes are being read into blocks.
  struct InlineFile {
    FilePtr file;
    u32 attempt = 0;
    std::optional<SequentialFile> open{};
    u64 offset = 0;
  };

  bool advance();
  void start_listed(std::string path);
  void add(File file);
  void read_more_inline();

  SplitSettings settings_;
  StreamHeader header_;
  Cancellation cancellation_;
  std::atomic<bool> cancelled_ = false;
  Root root_;
  Opener opener_;
  Walk walk_;
  size_t operands_used_ = 0;
  std::optional<FileList> list_;
  BufferPool pool_;
  Splitter splitter_;
  std::optional<InlineFile> inline_file_;
};

}  // namespace dragon
