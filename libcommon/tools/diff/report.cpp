#include "tools/diff/report.h"

#include <fmt/ranges.h>

#include <numeric>

#include "formats/json.h"

namespace dragon::diff {
namespace {

std::vector<std::string_view> names_of(MetaKinds kinds) {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kMetaNames.size(); ++i) {
    if (kinds.has(static_cast<MetaKind>(i))) names.push_back(kMetaNames.at(i));
  }
  return names;
}

std::string bytes_text(u64 bytes) {
  constexpr u64 kPlainBytesMax = 999;
  return counted(bytes, "byte") +
         (bytes > kPlainBytesMax ? " (" + format_bytes(static_cast<double>(bytes)) + ")" : "");
}

}  // namespace

void Report::add(const PathResult& result, ContentComparison* content) {
  if (content != nullptr) {
    ++files_read_;
    (content->is_complete() ? bytes_read_ : bytes_unreadable_) +=
        result.being_read.value()[kOld].size;
  }
  if (settings_.format == Format::files0) copies_.add(result);
  for (const Finding& finding : result.findings) {
    const std::string path(shown_path(result.path));
    ++counts_.at(static_cast<size_t>(finding.difference));
    for (size_t i = 0; i < meta_counts_.size(); ++i)
      meta_counts_.at(i) += finding.kinds.has(static_cast<MetaKind>(i)) ? 1 : 0;
    print(path, finding);
    if (finding.difference == Class::content && content != nullptr && settings_.lists_ranges)
      content->for_each_range([&](ByteRange range) { print(path, range); });
  }
}

void Report::finish(MatchTotals totals) {
  totals_ = std::move(totals);
  if (settings_.format == Format::files0) copies_.finish(totals_.first_directory);
}

bool Report::has_differences() const {
  return std::reduce(counts_.begin(), counts_.end()) != count_of(Class::unreadable);
}

void Report::print(const std::string& path, const Finding& finding) {
  const std::string_view name = kClassNames.at(static_cast<size_t>(finding.difference));
  const std::string& detail = finding.detail;
  if (settings_.format == Format::text) {
    output_.write(fmt::format("{}\t{}{}\n", name, escape_all(path),
                              detail.empty() ? "" : "\t" + escape_all(detail)));
  } else if (settings_.format == Format::jsonl) {
    Json line = Json::object();
    line.add("class", name).add_path(path).add("detail", detail.empty() ? Json() : Json(detail));
    if (finding.difference == Class::meta) line.add("kinds", names_of(finding.kinds));
    output_.write(line.text() + "\n");
  } else if (finding.difference == Class::unreadable) {
    log_.message(path, detail);
  }
}

void Report::print(const std::string& path, ByteRange range) {
  const u64 length = range.end - range.begin;
  if (settings_.format == Format::text)
    return output_.write(fmt::format("RANGE\t{}\t{}\t{}\n", escape_all(path), range.begin, length));
  Json line = Json::object();
  line.add("class", "RANGE").add_path(path).add("offset", range.begin).add("length", length);
  output_.write(line.text() + "\n");
}

std::vector<std::string> Report::summary() const {
  std::vector<std::string> kinds;
  for (size_t i = 0; i < meta_counts_.size(); ++i) {
    if (meta_counts_.at(i) != 0)
      kinds.push_back(fmt::format("{} {}", meta_counts_.at(i), kMetaNames.at(i)));
  }
  std::vector<std::string> classes;
  for (size_t i = 0; i < counts_.size(); ++i) {
    if (counts_.at(i) == 0) continue;
    classes.push_back(fmt::format("{} {}", counts_.at(i), kClassNames.at(i)));
    if (static_cast<Class>(i) == Class::meta)
      classes.back() += fmt::format(" ({})", fmt::join(kinds, ", "));
  }
  std::vector<std::string> lines{
      fmt::format("{} compared: {}", counted(totals_.entries, "path"),
                  classes.empty() ? "no differences" : fmt::to_string(fmt::join(classes, ", "))),
      fmt::format("content: {} read, {} taken from --state, {} not compared",
                  bytes_text(bytes_read_), bytes_text(totals_.bytes_from_state),
                  bytes_text(totals_.bytes_not_compared + bytes_unreadable_))};
  lines.insert(lines.end(), totals_.patterns.begin(), totals_.patterns.end());
  return lines;
}

}  // namespace dragon::diff
