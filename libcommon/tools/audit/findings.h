// The ledger as dragon-audit prints it. Belongs to one thread.
#pragma once

#include "io/output.h"
#include "tools/audit/rules.h"

namespace dragon::audit {

class Printer {
 public:
  Printer(std::string prefix, bool is_json, Output& output)
      : prefix_(std::move(prefix)), is_json_(is_json), output_(output) {}

  // `path` is beneath the root.
  void print(std::string_view name, const std::string& path, const std::string& detail);

  // These two return whether anything fails.
  bool print_findings(Ledger& ledger, const FileStatuses& failing, bool harmless_too);
  // One line, for the file that has gone unverified longest.
  bool print_overdue(Ledger& ledger, Seconds limit);

  void print_summary(Ledger& ledger);
  // Returns how many files it had to leave out, as they have not been read yet.
  u64 print_manifest(Ledger& ledger);

 private:
  std::string prefix_;
  bool is_json_;
  Output& output_;
  bool is_terminal_ = output_.is_terminal();
};

}  // namespace dragon::audit
