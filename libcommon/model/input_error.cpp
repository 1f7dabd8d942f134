#include "model/input_error.h"

#include <system_error>

namespace dragon {

std::string InputError::text() const {
  switch (kind) {
    case Kind::system:
      return std::generic_category().message(error_number) +
             (ranges.empty() ? "" : " in " + ranges.text()) + (detail.empty() ? "" : "; " + detail);
    case Kind::no_root:
      return detail + ": " + std::generic_category().message(error_number);
    case Kind::changed:
      return "changed while it was being read";
    case Kind::replaced:
      return "replaced while its directory was being listed";
    case Kind::not_regular:
      return "no longer a regular file";
    case Kind::symbolic_link:
      return "replaced by a symbolic link";
    case Kind::not_block_device:
      return "no longer a block device";
    case Kind::wrong_size:
      return "its listed size is not that of its content; use --inline";
    case Kind::unstable:
      return "it gave wrong bytes once, and the right ones when it was read again";
    case Kind::too_many_parts:
      return "its size was not known in advance, and it has too many S3 parts of the default "
             "size; give --part-size";
    case Kind::moved_in_shard:
      return "moved here after its directory was listed; run this shard again";
    case Kind::blank_in_name:
      return "it cannot be found, and " + detail + " starts or ends with a blank";
    case Kind::input_ended:
      return "the input broke off in this file";
    case Kind::on_server:
      return "the server cannot use it";
    case Kind::timed_out:
      return "the storage does not answer";
    case Kind::cancelled:
      return "the run was stopped before it was read";
    case Kind::not_cached:
      return "it is not in the page cache";
    case Kind::from_stream:
      break;
  }
  return detail;
}

}  // namespace dragon
