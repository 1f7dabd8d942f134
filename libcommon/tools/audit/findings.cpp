#include "tools/audit/findings.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "formats/json.h"
#include "formats/manifest/manifest_writer.h"
#include "formats/table.h"
#include "tools/audit/audit.h"

namespace dragon::audit {
namespace {

std::string date_of(i64 milliseconds) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000)));
}

}  // namespace

void Printer::print(std::string_view name, const std::string& path, const std::string& detail) {
  if (is_json_) {
    Json line = Json::object();
    line.add("class", name)
        .add_path(prefix_ + path)
        .add("detail", detail.empty() ? Json() : Json(detail));
    return output_.write(line.text() + "\n");
  }
  output_.write(fmt::format("{}\t{}{}\n", name, escape_all(prefix_ + path),
                            detail.empty() ? "" : "\t" + escape_all(detail)));
}

bool Printer::print_findings(Ledger& ledger, const FileStatuses& failing, bool harmless_too) {
  bool has_failure = false;
  ledger.for_each([&](const Entry& entry) {
    const bool is_failure = fails(entry, failing);
    if (is_failure || (harmless_too && entry.finding != FileStatus::ok))
      print(kStatusNames[static_cast<size_t>(entry.finding)], entry.path, entry.detail);
    has_failure |= is_failure;
  });
  return has_failure;
}

bool Printer::print_overdue(Ledger& ledger, Seconds limit) {
  const i64 now = milliseconds_now();
  const i64 earliest = now - static_cast<i64>(1000 * limit.count());
  std::optional<Entry> oldest;
  u64 count = 0;
  ledger.for_each([&](const Entry& entry) {
    if (last_verified(entry, now) >= earliest || is_absent(entry)) return;
    ++count;
    if (!oldest || last_verified(entry, now) < last_verified(*oldest, now)) oldest = entry;
  });
  if (oldest) {
    print("OVERDUE", oldest->path,
          fmt::format("{} {}; overdue files: {}",
                      oldest->verified > now ? "its last verification has the future date"
                                             : "not verified since",
                      date_of(oldest->verified), count));
  }
  return oldest.has_value();
}

void Printer::print_summary(Ledger& ledger) {
  u64 files = 0;
  u64 bytes = 0;
  u64 files_recorded = 0;
  u64 bytes_recorded = 0;
  std::optional<i64> oldest;
  std::array<u64, kStatusNames.size()> findings{};
  ledger.for_each([&](const Entry& entry) {
    ++files;
    bytes += entry.good.size;
    ++findings[static_cast<size_t>(entry.finding)];
    if (entry.good.digest.empty()) return;
    ++files_recorded;
    bytes_recorded += entry.good.size;
    if (!is_absent(entry)) oldest = std::min(entry.verified, oldest.value_or(entry.verified));
  });
  const double coverage =
      bytes == 0 ? 1 : static_cast<double>(bytes_recorded) / static_cast<double>(bytes);
  const std::string_view algorithm = name_of(ledger.recipe()->specs[0]);

  Json open = Json::object();
  std::vector<std::string> counts;
  for (size_t i = 1; i < findings.size(); ++i) {
    open.add(kStatusNames[i], findings[i]);
    if (findings[i] != 0) counts.push_back(fmt::format("{} {}", findings[i], kStatusNames[i]));
  }
  Json summary = Json::object();
  summary.add("algorithm", algorithm)
      .add("files", files)
      .add("bytes", bytes)
      .add("files_recorded", files_recorded);
  summary.add("bytes_recorded", bytes_recorded)
      .add("oldest_verification", oldest ? Json(date_of(*oldest)) : Json())
      .add("findings", open);

  Table table({"Files", fmt::format("{}, {}", files, format_bytes(static_cast<double>(bytes)))},
              "ll");
  table.add({"Coverage", fmt::format("{}% of the bytes and {} of the files have a {} digest",
                                     static_cast<int>(100 * coverage), files_recorded, algorithm)});
  table.add({"Oldest verification", oldest ? date_of(*oldest) : "none yet"});
  table.add({"Open findings", counts.empty() ? "none" : fmt::to_string(fmt::join(counts, ", "))});
  output_.write(is_json_ ? summary.text() + "\n" : table.text());
}

u64 Printer::print_manifest(Ledger& ledger) {
  ManifestWriter writer(
      std::make_shared<const Recipe>(Recipe{{ledger.recipe()->specs[0]}}),
      {.format = is_json_ ? Format::jsonl : Format::gnu, .terminal = is_terminal_}, output_);
  u64 left_out = 0;
  ledger.for_each([&](const Entry& entry) {
    Digest digest{.size = std::min(entry.good.digest.size(), kernels::kDigestBytesMax)};
    std::copy_n(entry.good.digest.begin(), digest.size, digest.storage.begin());
    left_out += digest.size == 0 ? 1 : 0;
    if (digest.size != 0)
      writer.file_done(
          {.path = prefix_ + entry.path, .identity = {.modified = entry.good.modified}},
          {entry.good.size, {digest}});
  });
  return left_out;
}

}  // namespace dragon::audit
