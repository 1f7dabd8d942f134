#include "tools/dedup/report_formats.h"

#include <fmt/core.h>

#include "formats/json.h"
#include "formats/table.h"

namespace dragon::dedup {
namespace {

constexpr const char* kRotWarning =
    "Shared copies share their rot: a backup on the same file system stops being a second copy.";

std::string amount(u64 bytes) { return format_bytes(static_cast<double>(bytes)); }

}  // namespace

std::string as_text_report(const Report& report, bool is_dry_run) {
  constexpr size_t kColumns = 79;
  std::string text;
  const auto say = [&](const std::string& sentence) { text += wrap(sentence, kColumns); };
  say(fmt::format("{} {}{}, in {} of {}.", is_dry_run ? "Would reclaim" : "Reclaimed",
                  report.is_lower_bound ? "at least " : "", amount(report.reclaimed_bytes),
                  report.shared_files, counted(report.files, "file")));
  say(fmt::format("Shared already: {}.", amount(report.already_shared_bytes)));
  say(fmt::format("Read: {} in {}.", amount(report.reading.bytes),
                  counted(report.reading.files, "file")));
  if (report.changed_files != 0)
    say(fmt::format("Skipped, as changed meanwhile: {}.", counted(report.changed_files, "file")));
  if (report.failures != 0)
    say(fmt::format("Could not be read or shared: {}.", counted(report.failures, "file")));
  for (const std::string& name : report.assumed_file_systems)
    say(name + " cannot share data between files. It is counted as if it could.");
  if (is_dry_run) say(kRotWarning);
  return text;
}

std::string as_json_report(const Report& report, bool is_dry_run) {
  Json json = Json::object();
  json.add("reclaimed_bytes", report.reclaimed_bytes).add("lower_bound", report.is_lower_bound);
  json.add("already_shared_bytes", report.already_shared_bytes);
  json.add("files", report.files).add("failures", report.failures);
  json.add("shared_files", report.shared_files).add("changed_files", report.changed_files);
  json.add("read_files", report.reading.files).add("read_bytes", report.reading.bytes);
  json.add("skipped_file_systems", report.skipped_file_systems).add("dry_run", is_dry_run);
  if (is_dry_run)
    json.add("assumed_file_systems", report.assumed_file_systems).add("warning", kRotWarning);
  return json.text() + "\n";
}

}  // namespace dragon::dedup
