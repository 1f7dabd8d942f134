// The entries of a WorkBlock as fields.
#pragma once

#include "model/work_block.h"
#include "protocol/codec.h"

namespace dragon::protocol {

void put_entries(Writer& out, const std::vector<Entry>& entries);

// The carried extents share out `inline_data`, which they must use up. Throws Malformed.
std::vector<Entry> get_entries(Reader& in, const SharedBytes& inline_data);

void put_time(Writer& out, const Timestamp& time);
Timestamp get_time(Reader& in);

// Text that a system call can take as a path.
std::string get_path(Reader& in);

}  // namespace dragon::protocol
