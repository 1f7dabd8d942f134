// Compares the metadata of entries that are on both sides and of the same type, and notices what
// the differences have in common. Belongs to one thread.
#pragma once

#include "io/database.h"
#include "tools/diff/finding.h"

namespace dragon::diff {

struct MetadataRules {
  MetaKinds kinds = MetaKinds::all();
  std::chrono::nanoseconds modify_window{};
  bool compares_trusted_xattrs = true;
};

// How far two times may be apart because one of them was rounded. They are equal if less than that.
std::chrono::nanoseconds rounding_between(const FileIdentity& one, const FileIdentity& other);

class MetadataComparer {
 public:
  explicit MetadataComparer(const MetadataRules& rules) : rules_(rules) {}

  // Entries must come in order, since a hard link is compared by the first name of its file.
  std::optional<Finding> compare(const Entry& old_entry, const Entry& new_entry);

  // Sentences for the summary, if all the times that differ do so by the same offset, or all the
  // owners in the same way.
  std::vector<std::string> patterns() const;

 private:
  // Each of these returns an empty string if there is no difference.
  std::string compare_owners(const Attributes& old_ones, const Attributes& new_ones);
  std::string compare_times(const FileIdentity& old_file, const FileIdentity& new_file);
  std::string compare_xattrs(const Attributes& old_ones, const Attributes& new_ones) const;
  std::string compare_hard_links(const Entry& old_entry, const Entry& new_entry);
  std::string first_name_of(const Entry& entry, size_t side);

  MetadataRules rules_;
  std::optional<Database> first_names_;  // Made for the first file that has several links.

  u64 owner_changes_ = 0;
  std::optional<std::string> common_owner_change_;
  u64 time_changes_ = 0;
  // The offsets that would explain every change of time so far, allowing for rounding.
  std::chrono::nanoseconds offset_min_ = std::chrono::nanoseconds::min();
  std::chrono::nanoseconds offset_max_ = std::chrono::nanoseconds::max();
};

}  // namespace dragon::diff
