#include "tools/diff/matcher.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"

namespace dragon::diff {
namespace {

std::string_view type_name(const Entry& entry) {
  switch (entry.type()) {
    case S_IFREG:
      return "file";
    case S_IFDIR:
      return "directory";
    case S_IFLNK:
      return "link";
    case S_IFIFO:
      return "FIFO";
    case S_IFSOCK:
      return "socket";
    case S_IFBLK:
      return "block device";
    case S_IFCHR:
      return "character device";
    default:
      return "unknown";
  }
}

// A block device that is read. The metadata of its node says nothing about the data.
bool is_disk(const Entry& entry) { return entry.has_content() && entry.type() == S_IFBLK; }

std::string with_one_slash(const std::string& path) {
  return path.ends_with('/') ? path : path + '/';
}

MetadataRules rules_for(const Settings& settings, const BothSides<Side*>& sides) {
  MetadataRules rules = settings.metadata;
  rules.compares_trusted_xattrs =
      sides[kOld]->hello().sees_trusted_xattrs && sides[kNew]->hello().sees_trusted_xattrs;
  return rules;
}

}  // namespace

Matcher::Matcher(const Settings& settings, BothSides<Side*> sides, State* state,
                 std::function<void(PathResult)> on_result)
    : settings_(settings),
      sides_(sides),
      state_(state),
      metadata_(rules_for(settings, sides)),
      results_(std::move(on_result)) {}

MatchTotals Matcher::run() try {
  for (Side* side : sides_) {
    if (side->current() == nullptr) side->refuse("it has no root");
  }
  refuse_same_roots(*sides_[kOld]->current(), *sides_[kNew]->current());
  while (match_next()) ++totals_.entries;
  for (Side* side : sides_) side->end_reads();
  results_.flush();

  for (const size_t side : {kOld, kNew}) {
    for (; const Entry* late = sides_.at(side)->current(); sides_.at(side)->advance()) {
      PathResult result{late->path};
      result.add_unreadable(side, late->cause);
      result.needs_copy = side == kOld;
      results_.add(std::move(result));
    }
  }
  totals_.patterns = metadata_.patterns();
  return totals_;
} catch (const Error&) {
  for (Side* side : sides_) side->end_reads();
  results_.flush();
  throw;
}

// Takes the lowest path from the sides that have it. Returns false if only late entries are left.
bool Matcher::match_next() {
  BothSides<const Entry*> entries{sides_[kOld]->current(), sides_[kNew]->current()};
  for (const Entry*& entry : entries) {
    if (entry != nullptr && entry->kind == Entry::Kind::late) entry = nullptr;
  }
  const auto [old_entry, new_entry] = entries;
  if (old_entry == nullptr && new_entry == nullptr) return false;
  const int order = old_entry == nullptr   ? 1
                    : new_entry == nullptr ? -1
                                           : old_entry->path.compare(new_entry->path);
  const size_t side = order <= 0 ? kOld : kNew;
  const Entry& entry = *entries.at(side);
  leave_subtrees_before(entry.path);
  results_.advance_to(entry.path);
  if (side == kOld && totals_.first_directory.empty() && entry.type() == S_IFDIR &&
      !entry.is_root())
    totals_.first_directory = entry.path;

  if (order != 0) {
    note_one_sided(entry, side);
    sides_.at(side)->advance();
  } else {
    const bool reads_both = compare(*old_entry, *new_entry);
    for (Side* each : sides_) each->advance(reads_both);
  }
  return true;
}

void Matcher::refuse_same_roots(const Entry& old_root, const Entry& new_root) const {
  if (!is_same_inode(old_root, new_root)) return;
  throw UsageError(sides_[kOld]->name() + " and " + sides_[kNew]->name(),
                   fmt::format("they are the same {}, so comparing them would prove nothing",
                               type_name(old_root)));
}

void Matcher::note_one_sided(const Entry& entry, size_t side) {
  using enum Subtree::Reason;
  const bool is_reported = is_in_subtree(entry.path, side, reported);
  const bool is_ignored = side == kNew && settings_.ignores_extra;
  if (is_reported && is_ignored) return;
  if (side == kOld) totals_.bytes_not_compared += entry.content_bytes();

  PathResult result{entry.path};
  std::optional<size_t> only_on;
  if (note_if_unreadable(entry, side, result)) {
    // With a slash, it is a directory that both sides may have.
    result.needs_copy &= entry.path.ends_with('/') && !is_reported;
  } else if (is_reported || is_in_subtree(entry.path, 1 - side, unknown)) {
    result.needs_copy = side == kOld;
  } else {
    if (!is_ignored) result.add({side == kOld ? Class::missing : Class::extra});
    if (entry.type() == S_IFDIR) subtrees_.push_back({entry.path + '/', side, reported});
    only_on = side;
  }
  add(std::move(result), side == kOld ? &entry : nullptr, only_on);
}

// Returns whether both sides must read the content.
bool Matcher::compare(const Entry& old_entry, const Entry& new_entry) {
  PathResult result{old_entry.path};
  const BothSides<const Entry*> entries{&old_entry, &new_entry};
  bool are_both_found = true;
  for (const size_t side : {kOld, kNew})
    are_both_found &= !note_if_unreadable(*entries.at(side), side, result);
  const bool has_content = are_both_found && old_entry.has_content() && new_entry.has_content();

  if (are_both_found && !has_content && old_entry.type() != new_entry.type()) {
    result.add({Class::type, fmt::format("{} -> {}", type_name(old_entry), type_name(new_entry))});
    for (const size_t side : {kOld, kNew}) {
      if (entries.at(side)->type() == S_IFDIR)
        subtrees_.push_back({result.path + '/', side, Subtree::Reason::reported});
    }
  } else if (are_both_found && !is_disk(old_entry) && !is_disk(new_entry)) {
    if (old_entry.target != new_entry.target)
      result.add({Class::link, fmt::format("{} -> {}", old_entry.target, new_entry.target)});
    if (std::optional<Finding> finding = metadata_.compare(old_entry, new_entry))
      result.add(std::move(*finding));
    for (const size_t side : {kOld, kNew}) {
      if (const std::string& error = entries.at(side)->attributes.error; !error.empty())
        result.add_unreadable(side, "its extended attributes: " + error);
    }
  }

  if (!has_content) totals_.bytes_not_compared += old_entry.content_bytes();
  const bool reads_both = has_content && decide_on_content(old_entry, new_entry, result);
  add(std::move(result), &old_entry);
  return reads_both;
}

// Returns whether the content must be read.
bool Matcher::decide_on_content(const Entry& old_entry, const Entry& new_entry,
                                PathResult& result) {
  const BothSides<FileIdentity> files{old_entry.identity, new_entry.identity};
  const u64 size = files[kOld].size;
  const bool has_other_size = size != files[kNew].size;
  if (has_other_size)
    result.add({Class::content, fmt::format("size {} -> {}", size, files[kNew].size)});
  totals_.same_inodes += is_same_inode(old_entry, new_entry) ? 1 : 0;

  if (state_ != nullptr && state_->has_match(result.path, files)) {
    totals_.bytes_from_state += size;
  } else if (!settings_.request.wants_content || (has_other_size && !settings_.lists_ranges)) {
    totals_.bytes_not_compared += size;
  } else {
    result.being_read = files;
    // Writing to a block device does not change its times.
    result.may_remember = !is_disk(old_entry) && !is_disk(new_entry);
    bytes_to_read_ += size + files[kNew].size;
  }
  return result.being_read.has_value();
}

bool Matcher::note_if_unreadable(const Entry& entry, size_t side, PathResult& result) {
  if (entry.kind == Entry::Kind::found) return false;
  // A directory that cannot be examined cannot be listed either, and one line is enough.
  if (is_in_subtree(entry.path, side, Subtree::Reason::unknown) && entry.path.ends_with('/') &&
      subtrees_.back().prefix == entry.path)
    return true;
  result.add_unreadable(side, entry.cause);
  subtrees_.push_back({with_one_slash(entry.path), side, Subtree::Reason::unknown});
  return true;
}

// Siblings such as `a` and `a-b` come in that order, but what is in `a-b` comes before what is in
// `a`. So the subtree that was entered last is always the first to be passed.
void Matcher::leave_subtrees_before(const std::string& path) {
  while (!subtrees_.empty() && subtrees_.back().prefix < path &&
         !path.starts_with(subtrees_.back().prefix))
    subtrees_.pop_back();
}

bool Matcher::is_in_subtree(const std::string& path, size_t side, Subtree::Reason reason) const {
  return std::ranges::any_of(subtrees_, [&](const Subtree& subtree) {
    return subtree.side == side && subtree.reason == reason && path.starts_with(subtree.prefix);
  });
}

bool Matcher::is_same_inode(const Entry& old_entry, const Entry& new_entry) const {
  const std::string& boot_id = sides_[kOld]->hello().boot_id;
  if (old_entry.identity.device != new_entry.identity.device || boot_id.empty() ||
      boot_id != sides_[kNew]->hello().boot_id)
    return false;
  // For a block device, `device` is its own number.
  if (old_entry.type() == S_IFBLK || new_entry.type() == S_IFBLK)
    return old_entry.type() == new_entry.type();
  return old_entry.identity.inode == new_entry.identity.inode && old_entry.key() == new_entry.key();
}

void Matcher::add(PathResult result, const Entry* old_entry, std::optional<size_t> only_on) {
  const bool lists_copies = settings_.format == Format::files0;
  if (lists_copies && old_entry != nullptr && old_entry->has_other_links())
    result.link_key = old_entry->key();
  if (!result.findings.empty() || result.being_read || only_on || !result.link_key.empty() ||
      (lists_copies && result.needs_copy))
    results_.add(std::move(result), only_on);
}

}  // namespace dragon::diff
