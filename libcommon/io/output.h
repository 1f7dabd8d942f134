// Where a tool's results go: standard output, or a file that is replaced whole or not at all.
// Failures throw SystemError. Belongs to one thread.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/signal_cleanup.h"
#include "io/paths.h"

namespace dragon {

class Output {
 public:
  // Whether this output also owns FILE.partial, which keep_partial() writes and commit() removes.
  enum class Partial : bool { never, possible };

  // `-` is standard output. A FIFO or a device is written directly, as it cannot be replaced.
  explicit Output(const std::string& path, Partial partial = Partial::never);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  // Without commit() or keep_partial(), the file stays as it was.
  ~Output();

  bool is_terminal() const;
  // Whether `file` is this output, or what it will replace, and so must not be hashed.
  bool is(const File& file, const Root& root) const;

  // Whether replacing one of the two would lose what is written to the other.
  bool clashes_with(const Output& other) const;

  // Makes a replacement readable by all, unless the file that it replaces was readable by its
  // group.
  void share_with_readers();

  // `action` runs before each flush, to erase a status line on the same terminal.
  void before_writing(std::function<void()> action) { before_writing_ = std::move(action); }

  void write(std::string_view text);
  void flush();

  void commit(std::string_view last_text = "");
  // Leaves what was written in FILE.partial, and returns that name if there is one.
  std::optional<std::string> keep_partial();

 private:
  // The file that is written, or one that it will replace.
  struct OutputFile {
    int directory;  // These two are as for status_at().
    std::string name;
    u64 inode;
    // Other hard links to the inode are not replaced, so they count as ordinary input files.
    bool has_other_links;
  };

  void open_replacement(const std::string& path);
  void add_output_file(int directory, const std::string& name);
  void publish(const std::string& name);
  [[noreturn]] void fail() const;

  std::string subject_;
  Partial partial_;
  Descriptor file_;
  Descriptor directory_;  // Only if a file is being replaced.
  std::string name_;
  std::string temporary_name_;  // Empty while the new file has no name.
  std::optional<RemovalOnSignal> removal_;
  std::vector<OutputFile> output_files_;
  std::string buffer_;
  std::function<void()> before_writing_;
};

inline std::string partial_name(const std::string& name) { return name + ".partial"; }

// Throws UsageError if replacing `output` would lose one of the `inputs`.
void refuse_to_overwrite(const std::vector<std::string>& inputs, const std::string& output);

}  // namespace dragon
