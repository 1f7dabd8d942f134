// Encodes and decodes the entries of a WorkBlock. No I/O.
#pragma once

#include "model/work_block.h"
#include "protocol/codec.h"

namespace dragon::protocol {

void put_entries(Writer& out, const std::vector<Entry>& entries);

// Inline extents take consecutive parts of `inline_data`, and must use all of it. Throws Malformed.
std::vector<Entry> get_entries(Reader& in, const SharedBytes& inline_data);

void put_time(Writer& out, const Timestamp& time);
Timestamp get_time(Reader& in);

// Throws Malformed if the path contains a NUL or exceeds limits::kPathBytesMax.
std::string get_path(Reader& in);

}  // namespace dragon::protocol
