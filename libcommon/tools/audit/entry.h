// What dragon-audit knows of one file. Times in milliseconds count from 1970.
#pragma once

#include <array>

#include "model/ranges.h"
#include "model/recipe.h"
#include "model/timestamp.h"

namespace dragon::audit {

// The numeric values of these two are stored in the database, and must not change.
enum class FileStatus : u8 { ok, added, modified, moved, missing, unreadable, corrupt };

// What has to happen before the entry describes the file again.
enum class Pending : u8 {
  nothing,
  // A listing has found the file changed.
  reading,
  // It has changed again while it waited to be read, so it goes after the other changed files.
  late_reading,
  // It was edited or vanished after it was listed. Only a listing can tell whether that is a rename
  // or part of a mass change, so it is not read until there has been one.
  listing,
  // A listing in several parts did not find it, and may have missed its new name.
  second_listing,
  // After either of those, a listing has found it in its place. Whatever the next reading finds is
  // recorded.
  final_reading,
};

constexpr bool is_listing(Pending pending) {
  return pending == Pending::listing || pending == Pending::second_listing;
}

constexpr std::string_view name_of(FileStatus status) {
  constexpr std::array<std::string_view, 7> kNames{"OK",      "NEW",        "MODIFIED", "MOVED",
                                                   "MISSING", "UNREADABLE", "CORRUPT"};
  return kNames.at(static_cast<size_t>(status));
}

constexpr size_t kRangeChecksumBytes = 8;

// A file's content, as it was when it was found good.
struct Content {
  u64 size = 0;
  Timestamp modified;
  std::string digest{};  // Empty until it has been read.
  std::string ranges{};  // The CRC-64 of each range, concatenated.
  Timestamp changed{};   // Its ctime at that reading. Zero if that is unknown.
};

// A digest from the user's manifest, which the file has not yet been found to have.
struct Import {
  Timestamp manifest_time;
  // For a listing of chunks, this is the BLAKE3 of their digests.
  std::string digest;
  std::vector<DigestSpec> specs;  // What it may have been computed with, the likeliest first.
  bool is_guess = false;          // Whether the others are as likely as the first.
};

struct Entry {
  std::string path;  // Beneath the root.
  Content good{};
  // In milliseconds: the start of the last run that read the whole file, or that first saw it. If
  // the file was written during that run, its mtime instead.
  i64 verified = 0;
  i64 recorded = 0;  // Likewise, of the run that stored `good`.
  // A finding stays until the file is restored or accepted.
  FileStatus finding = FileStatus::ok;
  std::string detail{};
  ByteRanges damage{};  // The bytes that differ or cannot be read, as the finding says.
  // CORRUPT if the file has been corrupt at any time since it was last good. Otherwise MISSING or
  // UNREADABLE, whichever came first.
  FileStatus unresolved_finding = FileStatus::ok;
  i64 stamp = 0;         // See FileStat. From when the file was last read, or 0 if it is absent.
  i64 listed_stamp = 0;  // Likewise, from when it was last listed.
  std::string handle{};  // See Handles.
  Pending pending = Pending::nothing;
  std::optional<Import> imported{};
  i64 repair = 0;  // The id of its last repair in the RepairLog, or 0.
};

inline Timestamp timestamp_of(i64 milliseconds) {
  return {milliseconds / 1000, static_cast<u32>(milliseconds % 1000 * 1'000'000)};
}

}  // namespace dragon::audit
