// WorkBlocks from the file system: walks the operands, reads any inline data, and splits.
#pragma once

#include <atomic>
#include <functional>

#include "engine/sources/source.h"
#include "engine/split/splitter.h"
#include "io/file_list.h"
#include "io/sequential_file.h"
#include "io/walk.h"
#include "model/work_block.h"

namespace dragon {

// Paths that come from a tool, one at a time.
class OperandSource {
 public:
  // A path to walk, or a file that has been listed already.
  using Operand = std::variant<std::string, File>;

  virtual ~OperandSource() = default;

  // Returns nullopt at the end.
  virtual std::optional<Operand> next_operand() = 0;
  // Whether next_operand() will wait for the results of the operands so far.
  virtual bool needs_results() { return false; }
  // Whether many more operands can be had without waiting for another process.
  virtual bool has_operands_at_hand() { return false; }
  virtual bool is_on_one_device() const { return false; }  // As in Source.
  // For any thread: makes next_operand() throw Cancellation::Cancelled instead of waiting.
  virtual void cancel() {}
};

struct SplitSettings {
  std::vector<std::string> operands;
  std::optional<std::string> files_from;
  bool null_separated = false;
  std::optional<std::string> directory;
  WalkSettings walk;
  u64 block_bytes = kBlockBytesDefault;
  bool inline_only = false;
  // Files to skip silently. May be empty.
  FileFilter skip;
  OperandSource* more_operands = nullptr;
};

class FileSource final : public Source {
 public:
  // Throws Error if the directory or the list of files cannot be opened.
  explicit FileSource(SplitSettings settings);

  const StreamHeader& header() const override { return header_; }
  std::optional<WorkBlock> next() override;
  void cancel() override;
  size_t bytes_in_use() const override { return pool_.bytes_in_use(); }
  bool is_on_one_device() const override;

 private:
  // A file whose bytes are being read into blocks.
  struct InlineFile {
    FilePtr file;
    u32 attempt = 0;
    std::optional<SequentialFile> open{};
    u64 offset = 0;
  };

  bool advance();
  bool has_operands_at_hand() const;
  bool add_operand(bool may_wait_for_results);
  void add_listed(std::string path);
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
  OperandSource* more_operands_ = settings_.more_operands;  // Null once it has ended.
  BufferPool pool_;
  Splitter splitter_;
  std::optional<InlineFile> inline_file_;
};

}  // namespace dragon
