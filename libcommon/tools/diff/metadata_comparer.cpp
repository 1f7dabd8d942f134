#include "tools/diff/metadata_comparer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace dragon::diff {
namespace {

using namespace std::chrono_literals;

std::string change_text(std::string_view before, std::string_view after) {
  return before == after ? "" : fmt::format("{} -> {}", before, after);
}

std::string time_text(const Timestamp& time) {
  return format_time(time).value_or(fmt::format("@{}.{:09}", time.seconds, time.nanoseconds));
}

// Calls `describe` with the name and both values, which may be null, of each attribute that
// differs.
template <class Describe>
std::string list_differences(const std::vector<Xattr>& old_list, const std::vector<Xattr>& new_list,
                             Describe describe) {
  if (old_list == new_list) return "";
  std::map<std::string_view, BothSides<const std::string*>> values;
  for (const Xattr& xattr : old_list) values[xattr.name][kOld] = &xattr.value;
  for (const Xattr& xattr : new_list) values[xattr.name][kNew] = &xattr.value;
  std::vector<std::string> texts;
  for (const auto& [name, both] : values) {
    if (both[kOld] != nullptr && both[kNew] != nullptr && *both[kOld] == *both[kNew]) continue;
    if (std::string text = describe(name, both[kOld], both[kNew]); !text.empty())
      texts.push_back(std::move(text));
  }
  return fmt::to_string(fmt::join(texts, ", "));
}

std::string compare_acls(const Attributes& old_ones, const Attributes& new_ones) {
  return list_differences(
      old_ones.acls, new_ones.acls,
      [](std::string_view name, const std::string* before, const std::string* after) {
        return fmt::format(
            "{} {}", name,
            change_text(before != nullptr ? *before : "none", after != nullptr ? *after : "none"));
      });
}

}  // namespace

// A time of whole even seconds may come from FAT, or from anything else that keeps whole seconds.
// It is taken for FAT's if the other time has a fraction, or if its own change time is coarse too.
std::chrono::nanoseconds rounding_between(const FileIdentity& one, const FileIdentity& other) {
  const bool is_one_coarser = one.modified.granularity() >= other.modified.granularity();
  const FileIdentity& coarse = is_one_coarser ? one : other;
  const FileIdentity& fine = is_one_coarser ? other : one;
  const bool may_be_fat = fine.modified.nanoseconds != 0 || coarse.changed.granularity() >= 10ms;
  return std::min<std::chrono::nanoseconds>(coarse.modified.granularity(), may_be_fat ? 2s : 1s);
}

std::optional<Finding> MetadataComparer::compare(const Entry& old_entry, const Entry& new_entry) {
  const Attributes& old_ones = old_entry.attributes;
  const Attributes& new_ones = new_entry.attributes;
  Finding finding{Class::meta};
  const auto check = [&](MetaKind kind, const auto& difference) {
    const std::string how = rules_.kinds.has(kind) ? difference() : "";
    if (how.empty()) return;
    finding.kinds.add(kind);
    finding.detail += fmt::format("{}{} {}", finding.detail.empty() ? "" : "; ",
                                  kMetaNames.at(static_cast<size_t>(kind)), how);
  };
  // A symbolic link's mode means nothing, and file servers make one up.
  if (old_ones.mode != new_ones.mode && old_entry.type() != S_IFLNK) {
    check(MetaKind::mode, [&] {
      return fmt::format("{:04o} -> {:04o}", old_ones.mode & ALLPERMS, new_ones.mode & ALLPERMS);
    });
  }
  check(MetaKind::owner, [&] { return compare_owners(old_ones, new_ones); });
  check(MetaKind::mtime, [&] { return compare_times(old_entry.identity, new_entry.identity); });
  if (old_ones.error.empty() && new_ones.error.empty()) {
    check(MetaKind::xattrs, [&] { return compare_xattrs(old_ones, new_ones); });
    check(MetaKind::acls, [&] { return compare_acls(old_ones, new_ones); });
  }
  check(MetaKind::hardlinks, [&] { return compare_hard_links(old_entry, new_entry); });
  return finding.detail.empty() ? std::nullopt : std::optional(std::move(finding));
}

std::string MetadataComparer::compare_owners(const Attributes& old_ones,
                                             const Attributes& new_ones) {
  if (old_ones.user == new_ones.user && old_ones.group == new_ones.group) return "";
  // For the pattern, the half that has stayed the same does not matter.
  const std::string user = change_text(old_ones.user, new_ones.user);
  const std::string group = change_text(old_ones.group, new_ones.group);
  const std::string change = (user.empty() ? "" : "user " + user) +
                             (user.empty() || group.empty() ? "" : ", ") +
                             (group.empty() ? "" : "group " + group);
  if (++owner_changes_ == 1) common_owner_change_ = change;
  if (common_owner_change_ != change) common_owner_change_.reset();
  return change_text(old_ones.user + ":" + old_ones.group, new_ones.user + ":" + new_ones.group);
}

std::string MetadataComparer::compare_times(const FileIdentity& old_file,
                                            const FileIdentity& new_file) {
  const std::chrono::nanoseconds offset = new_file.modified - old_file.modified;
  if (offset == 0ns) return "";
  const std::chrono::nanoseconds slack = rounding_between(old_file, new_file) - 1ns;
  if (std::chrono::abs(offset) <= std::max(slack, rules_.modify_window)) return "";
  ++time_changes_;
  offset_min_ = std::max(offset_min_, offset - slack);
  offset_max_ = std::min(offset_max_, offset + slack);
  return change_text(time_text(old_file.modified), time_text(new_file.modified));
}

std::string MetadataComparer::compare_xattrs(const Attributes& old_ones,
                                             const Attributes& new_ones) const {
  return list_differences(
      old_ones.xattrs, new_ones.xattrs,
      [&](std::string_view name, const std::string* before, const std::string* after) {
        if (!rules_.compares_trusted_xattrs && name.starts_with("trusted.")) return std::string();
        return fmt::format("{} {}", name,
                           after == nullptr    ? "is missing"
                           : before == nullptr ? "is extra"
                                               : "has another value");
      });
}

// Links to names that are outside the tree, or on only one side, make no difference.
std::string MetadataComparer::compare_hard_links(const Entry& old_entry, const Entry& new_entry) {
  const auto text = [&](const Entry& entry, size_t side) {
    const std::string first = entry.has_other_links() ? first_name_of(entry, side) : entry.path;
    return first == entry.path ? "separate" : fmt::format("same as {}", shown_path(first));
  };
  if (!old_entry.has_other_links() && !new_entry.has_other_links()) return "";
  return change_text(text(old_entry, kOld), text(new_entry, kNew));
}

std::string MetadataComparer::first_name_of(const Entry& entry, size_t side) {
  if (!first_names_) {
    first_names_.emplace(
        "CREATE TABLE names (side INTEGER, key BLOB, path BLOB, PRIMARY KEY (side, key))"
        " WITHOUT ROWID");
  }
  const std::string key = entry.key();
  const auto number = static_cast<i64>(side);
  first_names_->run("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", number, key, entry.path);
  if (first_names_->rows_changed() != 0) return entry.path;
  Database::Rows row =
      first_names_->query("SELECT path FROM names WHERE side = ? AND key = ?", number, key);
  row.next();
  return row.bytes(0);
}

std::vector<std::string> MetadataComparer::patterns() const {
  std::vector<std::string> sentences;
  if (time_changes_ > 1 && offset_min_ <= offset_max_) {
    // Where rounding leaves a choice, a whole number of minutes or seconds is the likeliest.
    const std::chrono::nanoseconds middle = offset_min_ + (offset_max_ - offset_min_) / 2;
    std::chrono::nanoseconds offset = middle;
    for (const std::chrono::nanoseconds rounded :
         {std::chrono::nanoseconds(std::chrono::round<std::chrono::seconds>(middle)),
          std::chrono::nanoseconds(std::chrono::round<std::chrono::minutes>(middle))}) {
      if (rounded >= offset_min_ && rounded <= offset_max_) offset = rounded;
    }
    sentences.push_back(fmt::format(
        "all {} times that differ share one offset: NEW is {} s {}{}", time_changes_,
        Seconds(std::chrono::abs(offset)).count(), offset > 0ns ? "later" : "earlier",
        offset % 15min == 0ns && std::chrono::abs(offset) <= 26h ? ", as in another time zone"
                                                                 : ""));
  }
  if (owner_changes_ > 1 && common_owner_change_) {
    sentences.push_back(fmt::format("all {} owners that differ share one change: {}",
                                    owner_changes_, *common_owner_change_));
  }
  return sentences;
}

}  // namespace dragon::diff
