#include "tools/audit/findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "formats/json.h"
#include "formats/manifest/manifest_writer.h"

namespace dragon::audit {

void Printer::print(std::string_view name, const std::string& path, const std::string& detail) {
  print_line({name, path, detail});
}

void Printer::print_finding(const Entry& entry, const std::string& remark) {
  if (!is_beneath(entry.path, group_)) end_group();
  // A file that was damaged before it went keeps a line of its own.
  if (settings_.groups_missing && remark.empty() && is_absent(entry) && add_to_group(entry) &&
      !was_damaged(entry))
    return;
  print_line({name_of(entry.finding), entry.path,
              entry.detail + (entry.detail.empty() || remark.empty() ? "" : "; ") + remark,
              entry.damage});
}

void Printer::end_group() {
  if (group_.empty()) return;
  print_line({name_of(FileStatus::missing),
              std::exchange(group_, {}),
              "all of the directory: " + counted(group_files_, "file"),
              {},
              group_files_});
  group_files_ = 0;
}

void Printer::print_line(const Line& line) {
  const std::string path = line.path.empty() ? settings_.root : settings_.prefix + line.path;
  if (!settings_.is_json)
    return output_.write(fmt::format("{}\t{}{}\n", line.name, escape_all(path),
                                     line.detail.empty() ? "" : "\t" + escape_all(line.detail)));
  Json object = Json::object();
  object.add("class", line.name)
      .add_path(path)
      .add("detail", line.detail.empty() ? Json() : Json(line.detail));
  std::vector<Json> ranges;
  for (const auto& [begin, end] : line.damage.all())
    ranges.push_back(Json::object().add("offset", begin).add("length", end - begin));
  if (!ranges.empty()) object.add("ranges", ranges);
  if (line.files) object.add("files", *line.files);
  output_.write(object.text() + "\n");
}

// The group is the topmost directory under which every recorded file is absent.
bool Printer::add_to_group(const Entry& entry) {
  for (size_t slash = entry.path.find('/'); group_.empty() && slash != std::string::npos;
       slash = entry.path.find('/', slash + 1)) {
    const std::string directory = entry.path.substr(0, slash);
    if (present_directory_.starts_with(directory + "/")) continue;
    if (ledger_.has_present_beneath(directory)) {
      present_directory_ = directory + "/";
    } else {
      group_ = directory;
    }
  }
  group_files_ += group_.empty() ? 0 : 1;
  return !group_.empty();
}

u64 Printer::print_manifest() {
  const DigestSpec& algorithm = ledger_.recipe()->specs[0];
  ManifestWriter writer(std::make_shared<const Recipe>(Recipe{{algorithm}}),
                        {.format = settings_.is_json ? Format::jsonl : Format::gnu,
                         .terminal = output_.is_terminal()},
                        output_);
  u64 left_out = 0;
  ledger_.for_each([&](const Entry& entry) {
    const bool takes_import = entry.good.digest.empty() && entry.imported &&
                              !entry.imported->is_guess && entry.imported->specs[0] == algorithm;
    const std::string& bytes = takes_import ? entry.imported->digest : entry.good.digest;
    Digest digest{.size = std::min(bytes.size(), kernels::kDigestBytesMax)};
    std::copy_n(bytes.begin(), digest.size, digest.storage.begin());
    left_out += digest.size == 0 ? 1 : 0;
    if (digest.size != 0)
      writer.file_done(
          {.path = settings_.prefix + entry.path, .identity = {.modified = entry.good.modified}},
          {entry.good.size, {digest}});
  });
  return left_out;
}

}  // namespace dragon::audit
