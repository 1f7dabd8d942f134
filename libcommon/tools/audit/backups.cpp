#include "tools/audit/backups.h"

#include <fmt/ranges.h>

#include "tools/audit/range_mender.h"
#include "tools/audit/refusal.h"

namespace dragon::audit {

Backups::Backups(Storage& storage, const std::vector<std::string>& prefixes, std::string path)
    : storage_(storage), path_(std::move(path)) {
  for (const std::string& prefix : prefixes) backups_.emplace_back().prefix = prefix;
}

void Backups::mend_range(const DirectFile& damaged, ByteRange range, std::string_view checksum,
                         std::span<u8> bytes) {
  std::vector<std::span<const u8>> copies;
  std::vector<std::string> flaws;
  for (Backup& backup : backups_) {
    if (const std::span<const u8> copy = read(backup, damaged, range, bytes); !copy.empty()) {
      copies.push_back(copy);
      backup.was_used = true;
      if (mend(bytes, copies, checksum)) return;
    }
    flaws.push_back(backup.prefix + path_ + " " + backup.flaw);
  }
  throw Refusal{fmt::to_string(fmt::join(flaws, ", and "))};
}

std::span<const u8> Backups::read(Backup& backup, const DirectFile& damaged, ByteRange range,
                                  std::span<const u8> bytes) try {
  DirectFile& file =
      backup.file ? *backup.file : backup.file.emplace(storage_, backup.prefix, path_);
  if (file.is_same_file_as(damaged)) {
    backup.flaw = "is the same inode";
    return {};
  }
  if (backup.buffer.bytes().size() < bytes.size()) backup.buffer = Buffer(bytes.size());
  ByteRanges lacking = file.read(range, backup.buffer.bytes());
  backup.flaw = file.shares_extents_with(damaged, range) ? "has the same extents"
                : file.size() < range.end                ? "is short"
                : !lacking.empty()                       ? "has an I/O error in " + lacking.text()
                                                         : "is stale, or damaged too";
  if (file.size() < range.end) lacking.add(std::max(file.size(), range.begin), range.end);
  const std::span<u8> copy = backup.buffer.bytes().first(bytes.size());
  for (const auto& [begin, end] : lacking.all())
    std::ranges::copy(bytes.subspan(begin - range.begin, end - begin), &copy[begin - range.begin]);
  return copy;
} catch (const InputError& error) {
  backup.flaw = flaw_for(error);
  return {};
}

std::string Backups::sources() const {
  std::vector<std::string> paths;
  for (const Backup& backup : backups_) {
    if (backup.was_used) paths.push_back(backup.prefix + path_);
  }
  return fmt::to_string(fmt::join(paths, " and "));
}

std::string flaw_for(const InputError& error) {
  return error.is_absence()      ? "is absent"
         : error.is_wrong_type() ? "is absent as a regular file"
                                 : "cannot be read: " + error.text();
}

}  // namespace dragon::audit
