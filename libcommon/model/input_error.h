// Why one input file has no digest. It is a result, not a worker failure, and the run continues.
//
// The functions in io/ throw it; everywhere else it is a value. Code decides by the fields, and
// calls text() only to print it.
#pragma once

#include <cerrno>
#include <string>

#include "model/ranges.h"

namespace dragon {

struct InputError {
  enum class Kind : u8 {
    system,            // A system call failed with `error_number`.
    no_root,           // Likewise, for `detail`, the directory that the path is relative to.
    changed,           // The file changed after it was listed. Stat and read it again.
    replaced,          // Its type changed between readdir() and stat().
    not_regular,       // A directory or a special file has taken its place.
    symbolic_link,     // A symbolic link has taken its place.
    not_block_device,  // It was listed as a block device.
    wrong_size,        // It ends before or after the size that stat() gives.
    unstable,          // Two reads of the unchanged file gave different bytes.
    too_many_parts,    // It outgrew the size of S3 parts that was chosen for it.
    moved_in_shard,    // It moved during a walk with --shard, and so would be out of order.
    blank_in_name,     // Not found, and its line in a list (`detail`) has blanks at an end.
    input_ended,       // The stream that held its bytes was cut short.
    on_server,         // A server could not use a reference to it. The protocol gives no reason.
    timed_out,         // The storage did not answer before --io-timeout or --for ran out.
    cancelled,         // The job was stopped before the file was finished.
    not_cached,        // A worker found it missing from the page cache. This never reaches a sink.
    from_stream,       // dragon-split could not read it. The stream has only the text, `detail`.
  };

  static InputError from_errno(int error_number) { return {Kind::system, error_number}; }

  // Whether something other than a regular file has taken the file's place.
  bool is_wrong_type() const { return kind == Kind::not_regular || kind == Kind::symbolic_link; }
  bool is_absence() const {
    return kind == Kind::system && (error_number == ENOENT || error_number == ENOTDIR);
  }

  // The cause, as it follows `path: ` in a message.
  std::string text() const;

  Kind kind = Kind::system;
  int error_number = 0;
  ByteRanges ranges{};  // If the medium is damaged: the bytes that could not be read.
  std::string detail{};
};

}  // namespace dragon
