// Why one input file has no digest. It is never a worker's fault, and the run goes on.
#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "kernels/word.h"

namespace dragon {

// Storage throws it; everywhere else it is a value.
struct InputError {
  enum class Kind : u8 {
    unreadable,
    changed,  // Worth another try, from a fresh look at the file.
  };

  static InputError from_errno(int error_number) {
    return {Kind::unreadable, std::generic_category().message(error_number)};
  }

  static InputError changed() { return {Kind::changed, "changed while it was being read"}; }

  static InputError not_regular() { return {Kind::unreadable, "no longer a regular file"}; }
  static InputError symbolic_link() { return {Kind::unreadable, "replaced by a symbolic link"}; }

  // Whether something other than a regular file has taken the file's place.
  bool is_wrong_type() const {
    return cause == not_regular().cause || cause == symbolic_link().cause;
  }

  bool is_absence() const {
    return cause == from_errno(ENOENT).cause || cause == from_errno(ENOTDIR).cause;
  }

  Kind kind = Kind::unreadable;
  std::string cause;
};

}  // namespace dragon
