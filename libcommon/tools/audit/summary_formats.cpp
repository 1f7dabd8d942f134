#include "tools/audit/summary_formats.h"

#include <fmt/ranges.h>

#include <cmath>

#include "formats/table.h"

namespace dragon::audit {
namespace {

constexpr const char* kService = "DRAGON AUDIT";

// Each class of finding, with the number that are open.
std::vector<std::pair<std::string_view, u64>> findings_of(const Summary& summary) {
  std::vector<std::pair<std::string_view, u64>> counts;
  for (size_t i = 1; i < summary.findings.size(); ++i)
    counts.emplace_back(name_of(static_cast<FileStatus>(i)), summary.findings.at(i));
  counts.emplace_back("MASS-CHANGE", summary.mass_change.empty() ? 0 : 1);
  return counts;
}

std::string findings_text(const Summary& summary) {
  std::vector<std::string> counts;
  for (const auto& [name, count] : findings_of(summary)) {
    if (count != 0) counts.push_back(fmt::format("{} {}", count, name));
  }
  if (summary.damaged_then_missing != 0)
    counts.push_back(fmt::format("{} of the MISSING damaged before", summary.damaged_then_missing));
  return fmt::to_string(fmt::join(counts, ", "));
}

std::string_view state_of(const RunRecord& run, const Summary& summary) {
  return run.ended != 0 ? "finished" : summary.is_running ? "running" : "interrupted";
}

// Rounded down, so that 100 means all.
double percent_of(double share) { return std::floor(1000 * share) / 10; }

std::string as_table(const Summary& summary, const SummaryStyle& style) {
  const auto bytes_text = [](u64 bytes) { return format_bytes(static_cast<double>(bytes)); };
  const double coverage = summary.all.bytes == 0 ? 1
                                                 : static_cast<double>(summary.recorded.bytes) /
                                                       static_cast<double>(summary.all.bytes);
  Table table(
      {"Files", fmt::format("{}, {}{}", summary.all.files, bytes_text(summary.all.bytes),
                            summary.has_listed ? "" : "; the first listing is not finished")},
      "ll");
  table.add({"Coverage", fmt::format("{}% of the bytes and {} of the files have a {} digest",
                                     static_cast<int>(100 * coverage), summary.recorded.files,
                                     summary.algorithm)});
  if (const std::optional<double> share = summary.share_verified())
    table.add({"Verified in time", fmt::format("{}% of the bytes", percent_of(*share))});
  table.add({"Oldest verification",
             summary.oldest_verification ? date_of(*summary.oldest_verification) : "none yet"});
  const std::string findings = findings_text(summary);
  table.add({"Open findings", findings.empty() ? "none" : findings});
  const std::optional<RunRecord>& run = summary.last_run;
  table.add({"Last run", run ? fmt::format("{}, {}, read {}", date_of(run->started),
                                           state_of(*run, summary), bytes_text(run->bytes_read))
                             : "none on record"});
  const std::optional<Seconds> pass = summary.full_pass_time();
  table.add({"Full pass", pass ? fmt::format("{} of reading, at {}/s", format_duration(*pass),
                                             format_bytes(summary.bytes_per_second.value_or(0)))
                               : "unknown"});
  if (style.is_for_file) table.add({"Written", date_of(summary.time)});
  return table.text();
}

std::string as_plugin_output(const Summary& summary, const SummaryStyle& style) {
  std::string text =
      plugin_line(kService, plugin_status(summary),
                  fmt::format("{}: {}; {} at {}", style.root, problems_of(summary),
                              counted(summary.all.files, "file"), date_of(summary.time)));
  text += fmt::format(" | files={} bytes={}B", summary.all.files, summary.all.bytes);
  for (const auto& [name, count] : findings_of(summary))
    text += fmt::format(" {}={}", to_lower(name), count);
  if (const std::optional<double> share = summary.share_verified())
    text += fmt::format(" verified={}%", percent_of(*share));
  const auto age_of = [&](i64 time) { return (summary.time - time) / 1000; };
  if (summary.oldest_verification)
    text += fmt::format(" oldest_verification={}s", age_of(*summary.oldest_verification));
  if (summary.last_run) text += fmt::format(" last_run={}s", age_of(summary.last_run->started));
  if (const std::optional<Seconds> pass = summary.full_pass_time())
    text += fmt::format(" full_pass={:.3f}s", pass->count());
  return text + "\n";
}

void add_reading(Metrics& metrics, const Metrics::Labels& labels, i64 time, bool is_up) {
  metrics.gauge("dragon_audit_up", "Whether the database could be read.", labels, is_up ? 1 : 0);
  metrics.gauge("dragon_audit_timestamp_seconds", "When these figures were taken.", labels,
                in_seconds(time));
}

}  // namespace

PluginStatus plugin_status(const Summary& summary) {
  const auto count = [&](FileStatus status) {
    return summary.findings.at(static_cast<size_t>(status));
  };
  if (count(FileStatus::corrupt) + count(FileStatus::unreadable) + summary.damaged_then_missing !=
      0)
    return PluginStatus::critical;
  if (!findings_text(summary).empty() || summary.overdue) return PluginStatus::warning;
  return summary.has_listed ? PluginStatus::ok : PluginStatus::unknown;
}

std::string problems_of(const Summary& summary) {
  std::vector<std::string> problems;
  if (const std::string findings = findings_text(summary); !findings.empty())
    problems.push_back(findings);
  if (summary.overdue) problems.push_back("OVERDUE, " + summary.overdue->detail);
  if (!summary.has_listed) problems.emplace_back("the first listing is not finished");
  return problems.empty() ? "no findings" : fmt::to_string(fmt::join(problems, "; "));
}

Json as_json(const Summary& summary) {
  const auto date = [](std::optional<i64> time) { return time ? Json(date_of(*time)) : Json(); };
  Json open = Json::object();
  for (const auto& [name, count] : findings_of(summary)) open.add(name, count);
  Json last_run;
  if (const std::optional<RunRecord>& run = summary.last_run) {
    last_run = Json::object()
                   .add("started", date_of(run->started))
                   .add("ended", run->ended != 0 ? date(run->ended) : Json())
                   .add("state", state_of(*run, summary))
                   .add("bytes_read", run->bytes_read);
  }
  const std::optional<Seconds> pass = summary.full_pass_time();
  return Json::object()
      .add("algorithm", summary.algorithm)
      .add("files", summary.all.files)
      .add("bytes", summary.all.bytes)
      .add("files_recorded", summary.recorded.files)
      .add("bytes_recorded", summary.recorded.bytes)
      .add("oldest_verification", date(summary.oldest_verification))
      .add("findings", open)
      .add("share_verified", summary.share_verified())
      .add("is_listed", summary.has_listed)
      .add("last_run", last_run)
      .add("bytes_per_second", summary.bytes_per_second)
      .add("full_pass_seconds", pass ? Json(pass->count()) : Json());
}

void add_metrics(Metrics& metrics, const Metrics::Labels& labels, const Summary& summary) {
  add_reading(metrics, labels, summary.time, true);
  const auto gauge = [&](const std::string& name, std::string_view help, auto value) {
    metrics.gauge("dragon_audit_" + name, help, labels, static_cast<double>(value));
  };
  gauge("files", "Files in the database.", summary.all.files);
  gauge("bytes", "Their size.", summary.all.bytes);
  gauge("recorded_files", "Files that have a digest.", summary.recorded.files);
  gauge("recorded_bytes", "Their size.", summary.recorded.bytes);
  gauge("listed", "Whether a listing has come to its end.", summary.has_listed);
  gauge("running", "Whether a run is under way.", summary.is_running);
  for (const auto& [name, count] : findings_of(summary))
    metrics.gauge("dragon_audit_findings", "Open findings.",
                  {labels[0], {"class", std::string(name)}}, static_cast<double>(count));
  gauge("missing_damaged_files", "MISSING files that were CORRUPT or UNREADABLE before.",
        summary.damaged_then_missing);
  if (const std::optional<double> share = summary.share_verified()) {
    gauge("verified_ratio", "The share of the bytes verified within --overdue.", *share);
    gauge("overdue_files", "Files that have gone unverified for longer.", summary.overdue_files);
    gauge("overdue", "Whether a file, or the listing, is overdue.", summary.overdue.has_value());
  }
  if (summary.oldest_verification)
    gauge("oldest_verification_timestamp_seconds", "The oldest verification of any file.",
          in_seconds(*summary.oldest_verification));
  if (const std::optional<RunRecord>& run = summary.last_run) {
    gauge("last_run_timestamp_seconds", "When the last run started.", in_seconds(run->started));
    gauge("last_run_finished", "Whether it has come to its end.", run->ended != 0);
    gauge("last_run_read_bytes", "What it has read.", run->bytes_read);
  }
  if (const std::optional<Seconds> pass = summary.full_pass_time())
    gauge("full_pass_seconds", "The time to read all files at the recent rate.", pass->count());
}

void add_failure_metrics(Metrics& metrics, const Metrics::Labels& labels) {
  add_reading(metrics, labels, milliseconds_now(), false);
}

std::string format_summary(const Summary& summary, const SummaryStyle& style) {
  if (style.format == SummaryFormat::text) return as_table(summary, style);
  if (style.format == SummaryFormat::nagios) return as_plugin_output(summary, style);
  if (style.format == SummaryFormat::jsonl) {
    Json line = as_json(summary);
    if (style.is_for_file) line.add("time", date_of(summary.time));
    return line.text() + "\n";
  }
  Metrics metrics;
  add_metrics(metrics, {{"root", style.root}}, summary);
  return metrics.text();
}

std::string format_failure(const std::string& cause, const SummaryStyle& style) {
  const i64 now = milliseconds_now();
  if (style.format == SummaryFormat::nagios)
    return plugin_line(kService, PluginStatus::unknown, cause + "; at " + date_of(now)) + "\n";
  if (style.format == SummaryFormat::prometheus) {
    Metrics metrics;
    add_failure_metrics(metrics, {{"root", style.root}});
    return metrics.text();
  }
  if (style.format == SummaryFormat::jsonl)
    return Json::object().add("error", cause).add("time", date_of(now)).text() + "\n";
  Table table({"Error", cause}, "ll");
  table.add({"Written", date_of(now)});
  return table.text();
}

}  // namespace dragon::audit
