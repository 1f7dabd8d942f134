// The findings and the digests of the ledger, as dragon-audit prints them. Belongs to one thread.
#pragma once

#include "io/output.h"
#include "tools/audit/ledger.h"
#include "tools/audit/rules.h"

namespace dragon::audit {

struct PrinterSettings {
  std::string root;
  std::string prefix;
  bool is_json = false;
  bool groups_missing = false;
};

class Printer {
 public:
  Printer(PrinterSettings settings, Ledger& ledger, Output& output)
      : settings_(std::move(settings)), ledger_(ledger), output_(output) {}

  // `path` is beneath the root, or empty for the root itself.
  void print(std::string_view name, const std::string& path, const std::string& detail = "");
  // Findings must come in the ledger's order. `remark` is added to the detail.
  void print_finding(const Entry& entry, const std::string& remark);
  // After the last finding.
  void end_group();

  // Returns how many files it had to leave out, as they have not been read yet.
  u64 print_manifest();

 private:
  struct Line {
    std::string_view name;
    std::string path;
    std::string detail;
    ByteRanges damage{};
    std::optional<u64> files{};
  };

  void print_line(const Line& line);
  bool add_to_group(const Entry& entry);

  PrinterSettings settings_;
  Ledger& ledger_;
  Output& output_;
  std::string group_;  // A directory that is wholly missing, while its files are being counted.
  u64 group_files_ = 0;
  std::string present_directory_;  // The last that was found to hold a file, with a slash.
};

}  // namespace dragon::audit
