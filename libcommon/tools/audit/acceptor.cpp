#include "tools/audit/acceptor.h"

#include "base/error.h"
#include "tools/audit/rules.h"

namespace dragon::audit {

void Acceptor::include_mass_change() {
  includes_mass_change_ = true;
  for (size_t i = 0; i < is_used_.size(); ++i)
    is_used_[i] = !context_.settings.accepted[i].is_only_for_missing;
}

void Acceptor::accept_present(Entry& entry, const FileStat& seen) {
  const i64 now = milliseconds_now();
  if (entry.finding != FileStatus::ok) {
    const Match how = match(entry, entry.finding);
    if (!how.is_accepted) return;
    const Entry before = entry;
    accept(entry, seen, now);
    if (entry.finding == FileStatus::ok) note_accepted(before, how);
  } else if (is_in_mass_change(entry) && context_.settings.failing.contains(FileStatus::modified) &&
             suspicion_of(entry, seen, now) == Suspicion::edit) {
    forget_content(entry);
  }
}

// A file that has only now gone missing must be named: its directory does not cover it.
bool Acceptor::accept_absent(const Entry& entry) {
  const auto names_it = [&](const Acceptance& acceptance) { return acceptance.path == entry.path; };
  const bool is_known = is_absent(entry) || is_in_mass_change(entry) ||
                        std::ranges::any_of(context_.settings.accepted, names_it);
  const Match how = match(entry, is_known ? FileStatus::missing : entry.finding);
  if (!is_known || !how.is_accepted) return false;
  note_accepted(entry, how);
  return true;
}

void Acceptor::finish() {
  for (size_t i = 0; i < is_used_.size(); ++i) {
    const auto& [path, is_only_for_missing] = context_.settings.accepted[i];
    if (is_used_[i]) continue;
    throw UsageError(
        (is_only_for_missing ? "--accept-missing " : "--accept ") + context_.prefix + path,
        std::string(is_only_for_missing ? "there is no MISSING finding for it"
                                        : "there is no finding for it") +
            "; nothing was changed");
  }
  for (const auto& [path, text] : messages_) context_.log.message(context_.prefix + path, text);
}

Acceptor::Match Acceptor::match(const Entry& entry, FileStatus finding) {
  Match how;
  bool is_left = false;
  for (size_t i = 0; i < is_used_.size() && finding != FileStatus::ok; ++i) {
    const Acceptance& acceptance = context_.settings.accepted[i];
    if (!acceptance.covers(entry.path) ||
        (acceptance.is_only_for_missing && finding != FileStatus::missing))
      continue;
    is_used_[i] = true;
    if (acceptance.is_only_for_missing && was_damaged(entry)) {
      is_left = true;
    } else {
      how = {true, how.is_named || acceptance.path == entry.path};
    }
  }
  if (is_left && !how.is_accepted)
    messages_.emplace_back(entry.path, "it was " + std::string(name_of(entry.unresolved_finding)) +
                                           " before it went missing, so only --accept closes that");
  return how;
}

bool Acceptor::is_in_mass_change(const Entry& entry) const {
  return includes_mass_change_ && entry.pending == Pending::listing &&
         context_.settings.accepts(entry.path);
}

void Acceptor::note_accepted(const Entry& entry, Match how) {
  if (entry.unresolved_finding == FileStatus::corrupt && !how.is_named)
    messages_.emplace_back(entry.path, "it was CORRUPT, and has been accepted");
}

}  // namespace dragon::audit
