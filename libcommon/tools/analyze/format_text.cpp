// The human-readable report, as text and as SVG, with the same wording in both.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "formats/chart.h"
#include "formats/table.h"
#include "tools/analyze/formats.h"

namespace dragon::analyze {
namespace {

constexpr size_t kColumns = 79;
constexpr size_t kBarColumns = 20;

std::string amount(u64 bytes) { return format_bytes(static_cast<double>(bytes)); }
std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }
double part_of(u64 part, u64 whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string amount(const Estimate& estimate) {
  return (estimate.is_exact ? "" : "~") + amount(estimate.value);
}

// Prints a margin, since at three digits the interval's two ends would often look equal.
std::string interval(const Estimate& estimate) {
  const u64 margin = std::max(estimate.value - estimate.low, estimate.high - estimate.value);
  return fmt::format("{}, give or take {}", amount(estimate.value), amount(margin));
}

u64 after_saving(const Result& result, double saving) {
  return static_cast<u64>(static_cast<double>(result.unique.value) * (1 - saving));
}

std::string label_of(const Repeats& group) {
  if (group.copies_min == group.copies_max) return std::to_string(group.copies_min);
  return group.copies_max ? fmt::format("{} to {}", group.copies_min, *group.copies_max)
                          : fmt::format("{} or more", group.copies_min);
}

const Result& best_of(const Findings& findings) {
  return *std::ranges::min_element(findings.results, {},
                                   [](const Result& result) { return result.unique.value; });
}

std::string headline(const Findings& findings) {
  const Result& best = best_of(findings);
  return fmt::format("Deduplication would save {}{} of {} in {} ({}), with {} chunks.",
                     best.unique.is_exact ? "" : "about ", amount(best.bytes - best.unique.value),
                     amount(best.bytes), counted(findings.totals.files, "file"),
                     percent(best.saving()), chunking_of(best.spec));
}

std::vector<std::string> remarks(const Findings& findings) {
  const Totals& totals = findings.totals;
  std::vector<std::string> said;
  if (totals.failures != 0)
    said.push_back(fmt::format("Left out, as unreadable: {}.", counted(totals.failures, "file")));
  if (totals.links != 0) {
    said.push_back(fmt::format("Not counted: {} for files already seen ({}).",
                               counted(totals.links, "further name"), amount(totals.link_bytes)));
  }
  if (totals.small_files != 0)
    said.push_back(
        fmt::format("Not counted: {} under --min-size.", counted(totals.small_files, "file")));
  if (totals.hole_bytes.value_or(0) != 0)
    said.push_back(fmt::format("Not counted: {} of holes.", amount(totals.hole_bytes.value_or(0))));
  if (!totals.hole_bytes && best_of(findings).zero_bytes != 0)
    said.emplace_back("A listing does not tell holes from zeros: give PATH to leave holes out.");
  if (const auto& reclaim = best_of(findings).reclaim;
      reclaim && reclaim->already_shared_bytes != 0)
    said.push_back(fmt::format("Of the saving, {} is shared already, by reflinks or snapshots.",
                               amount(reclaim->already_shared_bytes)));
  for (const Result& result : findings.results) {
    const std::string chunking = chunking_of(result.spec);
    if (!result.unique.is_exact) {
      said.push_back(fmt::format(
          "{}: the index outgrew --index-memory, so this is an estimate from 1 in {:.1f} chunks. "
          "With 95% confidence the unique data is {}.",
          chunking, 1 / result.share_sampled, interval(result.unique)));
    }
    if (result.unseen && !result.unseen->is_exact) {
      said.push_back(
          fmt::format("{}: the new data is an estimate from a sample: with 95% confidence, {}.",
                      chunking, interval(*result.unseen)));
    }
  }
  return said;
}

std::string comparison(const Findings& findings) {
  Table table({"CHUNKS", "COUNT", "ZEROS", "UNIQUE", "RATIO", "SAVING", ""}, "lrrrrrl");
  Table unseen({"CHUNKS", "NEW", "OF THE DATA", ""}, "lrrl");
  Table reclaim({"CHUNKS", "SHARED ALREADY", "RECLAIMABLE"}, "lrr");
  Table compressed(
      {"CHUNKS", "LZ4", "LEAVING", "ZLIB", "LEAVING", "ZSTD", "LEAVING", "CHUNKS TRIED"},
      "lrrrrrrr");
  for (const Result& result : findings.results) {
    const std::string chunking = chunking_of(result.spec);
    table.add({chunking, std::to_string(result.chunks), amount(result.zero_bytes),
               amount(result.unique), fmt::format("{:.2f}", result.ratio()),
               percent(result.saving()), text_bar(result.saving(), kBarColumns)});
    if (result.unseen) {
      const double share = part_of(result.unseen->value, result.bytes);
      unseen.add({chunking, amount(*result.unseen), percent(share), text_bar(share, kBarColumns)});
    }
    if (const std::optional<Compression>& found = result.compression) {
      compressed.add({chunking, percent(found->lz4_saving),
                      amount(after_saving(result, found->lz4_saving)), percent(found->zlib_saving),
                      amount(after_saving(result, found->zlib_saving)), percent(found->zstd_saving),
                      amount(after_saving(result, found->zstd_saving)),
                      std::to_string(found->chunks_tried)});
    }
    if (const std::optional<Reclaim>& found = result.reclaim) {
      const std::string mark = found->is_exact ? "" : "~";
      reclaim.add({chunking, mark + amount(found->already_shared_bytes),
                   mark + amount(found->reclaimable_bytes)});
    }
  }
  return table.text() + reclaim.section("The duplicate data, as it lies on the disk") +
         unseen.section("Unique data that no saved index has") +
         compressed.section("What compressing the unique data saves, from a sample");
}

std::string top_paths_table(const std::string& heading, const std::vector<DuplicatePath>& paths) {
  Table table({"DUPLICATE", "OF", "", "PATH"}, "rrll");
  for (const DuplicatePath& entry : paths) {
    table.add({amount(entry.duplicate_bytes), amount(entry.bytes),
               text_bar(part_of(entry.duplicate_bytes, paths[0].duplicate_bytes), 10), entry.path});
  }
  return table.section(heading);
}

std::string details(const Result& result) {
  const std::string suffix = ", with " + chunking_of(result.spec) + " chunks";
  Table repeats({"COPIES", "DISTINCT CHUNKS", "UNIQUE", ""}, "lrrl");
  for (const Repeats& group : result.repeats) {
    if (group.chunks == 0) continue;
    repeats.add({label_of(group), std::to_string(group.chunks), amount(group.unique_bytes),
                 text_bar(part_of(group.unique_bytes, result.unique.value), kBarColumns)});
  }
  return repeats.section("How often chunks repeat" + suffix) +
         top_paths_table("Directories with the most duplicate data", result.directories) +
         top_paths_table("Files with the most duplicate data", result.files);
}

void write_identical(IdenticalFiles& identical, Output& output) {
  u64 sets = 0;
  u64 spare_bytes = 0;
  identical.for_each_set([&](const IdenticalFiles::Set& set) {
    ++sets;
    spare_bytes += set.spare_bytes;
    output.write(fmt::format("\n{} identical files of {}, BLAKE3 {}\n", set.copies,
                             counted(set.size, "byte"), set.digest));
    identical.for_each_path(
        set, [&](const std::string& path) { output.write("  " + escape_all(path) + "\n"); });
  });
  output.write(sets == 0 ? "\nNo two files are identical.\n"
                         : fmt::format("\n{} of identical files; the spare copies add up to {}.\n",
                                       counted(sets, "set"), amount(spare_bytes)));
}

std::string advice(const Findings& findings) {
  const auto can_reclaim = [](const Result& result) {
    return result.reclaim && result.reclaim->reclaimable_bytes != 0;
  };
  std::string text;
  for (const FileSystem& file_system : findings.file_systems) {
    if (!file_system.can_share && std::ranges::any_of(findings.results, can_reclaim))
      text += wrap(
          file_system.name + " cannot share data between files, so nothing can be reclaimed there.",
          kColumns);
  }
  if (!findings.dedup_command.empty())
    text += "To reclaim the space:\n  " + findings.dedup_command + "\n";
  return text.empty() ? "" : "\n" + text;
}

void add_top_paths(Chart& chart, const std::string& heading,
                   const std::vector<DuplicatePath>& paths) {
  std::vector<Chart::Bar> bars;
  bars.reserve(paths.size());
  for (const DuplicatePath& entry : paths) {
    bars.push_back({"", entry.path, static_cast<double>(entry.duplicate_bytes),
                    amount(entry.duplicate_bytes) + ", " +
                        percent(part_of(entry.duplicate_bytes, entry.bytes))});
  }
  if (!bars.empty()) chart.add_bars(heading, bars);
}

}  // namespace

void write_text(const Findings& findings, IdenticalFiles* identical, Output& output) {
  output.write(wrap(headline(findings), kColumns));
  for (const std::string& remark : remarks(findings)) output.write(wrap(remark, kColumns));
  output.write("\n" + comparison(findings) + details(best_of(findings)));
  if (identical != nullptr) write_identical(*identical, output);
  output.write(advice(findings));
}

std::string as_svg(const Findings& findings) {
  Chart chart("What deduplication would save");
  chart.add_text(headline(findings));
  for (const std::string& remark : remarks(findings)) chart.add_text(remark);

  std::vector<Chart::Bar> sizes;
  const auto add_size = [&](const std::string& group, const char* label, const Estimate& size) {
    sizes.push_back({group, label, static_cast<double>(size.value),
                     amount(size) + ", " + percent(part_of(size.value, findings.bytes()))});
    if (size.low != size.high) sizes.back().range = {size.low, size.high};
  };
  add_size("As it is", "all the data", {findings.bytes()});
  for (const Result& result : findings.results) {
    const std::string chunking = chunking_of(result.spec);
    add_size(chunking, "unique", result.unique);
    if (const std::optional<Compression>& found = result.compression) {
      add_size(chunking, "with LZ4", {after_saving(result, found->lz4_saving), 0, 0, false});
      add_size(chunking, "with zlib", {after_saving(result, found->zlib_saving), 0, 0, false});
      add_size(chunking, "with zstd", {after_saving(result, found->zstd_saving), 0, 0, false});
    }
    if (result.unseen) add_size(chunking, "new", *result.unseen);
  }
  chart.add_bars("Space needed", sizes);

  const Result& best = best_of(findings);
  std::vector<Chart::Bar> repeats;
  for (const Repeats& group : best.repeats) {
    repeats.push_back(
        {"", label_of(group), static_cast<double>(group.unique_bytes), amount(group.unique_bytes)});
  }
  chart.add_bars("Unique data by its number of copies, with " + chunking_of(best.spec) + " chunks",
                 repeats);
  add_top_paths(chart, "Directories with the most duplicate data", best.directories);
  add_top_paths(chart, "Files with the most duplicate data", best.files);
  return chart.svg();
}

}  // namespace dragon::analyze
