// Tells damaged checksum lines, which must fail a check, from titles and other harmless text. These
// are for lines that no parser has taken. No I/O.
#pragma once

#include <string_view>

namespace dragon {

// Whether the line is more likely a damaged checksum line than a title.
bool looks_like_checksum(std::string_view line);
// Whether a comment is a checksum line whose first digit was corrupted into `#` or `;`.
bool looks_like_damaged_comment(std::string_view line);

// Whether it is what a program or a script writes for a file that it could not hash: the name with
// blanks or a word such as ERROR for a digest, or the error message of a checksum program.
bool lacks_only_digest(std::string_view line, bool follows_checksums);

// What the file's name would be, if the line were one with a missing or meaningless digest.
std::string_view possible_name_in(std::string_view line);

}  // namespace dragon
