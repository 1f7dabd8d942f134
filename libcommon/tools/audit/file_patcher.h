// Writes to a user's file in place. No other code of dragon-audit does. Failures throw Refusal or
// InputError. Belongs to one thread.
#pragma once

#include "io/paths.h"
#include "tools/audit/repair_log.h"

namespace dragon::audit {

class FilePatcher {
 public:
  // Opens the file, which must be as `file` describes it, and takes a write lease if it can. That
  // is refused while any other descriptor is open, so this process must have none either.
  explicit FilePatcher(File file);

  Attributes attributes() const;
  // Sets to their present values those that not everybody who may write the file may set.
  void require_restorable(const Attributes& attributes);

  // With `padded_to`, it adds zeros up to a multiple of that. A file system would read a last block
  // that is written only in part, and so fail if it is a bad one.
  void write(u64 offset, std::string bytes, u64 padded_to = 1);
  // Sets the size, puts the attributes back and waits for the disk.
  void finish(u64 size, const Attributes& attributes);
  // After a failure: puts the attributes back if it can, unless somebody else has written too.
  void give_up(const Attributes& attributes) noexcept;

 private:
  void take_lease();
  // Called before each change, and note_own_change() after it.
  void require_unchanged() const;
  void note_own_change();
  void restore(const Attributes& attributes);
  void set_times(const Attributes& attributes);

  File file_;
  Root root_;
  Descriptor descriptor_;
  bool has_lease_ = false;
};

}  // namespace dragon::audit
