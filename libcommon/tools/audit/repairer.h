// --repair-from and --undo. A repair goes through these steps, and commits after the second and
// the last. Whatever stops it, the finding stays open and the record tells the next run what to do.
//
// 1. plan_repair() finds the right bytes, and proves the result.
// 2. The RepairLog gets the old and the new bytes, and the file's attributes.
// 3. A FilePatcher writes the file, and restores its attributes.
// 4. The whole file is read from the disk, and only then is the finding closed.
//
// Belongs to one thread.
#pragma once

#include "tools/audit/file_patcher.h"
#include "tools/audit/file_reader.h"

namespace dragon::audit {

struct RepairSettings {
  std::vector<std::string> backups;  // Directories, each with a final slash.
  std::set<std::string> forced;      // Beneath the root.
  bool is_dry_run = false;
};

struct RepairResult {
  bool is_repaired = false;
  bool is_failure = false;  // Whether a repair was due, and has not been made.
  std::string remark{};     // To be printed after the finding's detail.
};

class Repairer {
 public:
  Repairer(const Context& context, const RepairSettings& settings)
      : context_(context), settings_(settings) {}

  // Goes through all the open findings. `on_result` gets each entry as it was before.
  void repair_all(const std::function<void(const Entry&, const RepairResult&)>& on_result);
  // Throws UsageError if the file has no repair on record. Otherwise it returns why it could not
  // undo that, or nullopt.
  std::optional<std::string> undo(const std::string& path);

 private:
  RepairResult attend_to(const Entry& entry);
  // These throw Refusal or InputError.
  RepairResult repair(Entry entry);
  RepairResult begin(Entry& entry);
  // For a file whose only digest is an imported one, the content of a backup that has it.
  Content imported_content(const Entry& entry, std::vector<std::string>& backups);
  void require_no_hidden_edit(const Entry& entry, const File& file) const;
  std::optional<File> file_as_left_by(const RepairRecord& record, const Entry& entry);
  void write(FilePatcher& patcher, const RepairRecord& record);
  void verify(Entry& entry);

  std::string find_in_backups(const Entry& entry);

  const Context& context_;
  const RepairSettings& settings_;
  Ledger& ledger_ = context_.ledger;
  RepairLog log_{ledger_.database()};
  FileReader reader_{context_, AlgorithmSet().set()};
};

}  // namespace dragon::audit
