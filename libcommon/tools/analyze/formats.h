// Findings as dragon-analyze writes them. Each format escapes paths.
#pragma once

#include "io/output.h"
#include "tools/analyze/catalogue.h"
#include "tools/analyze/findings.h"

namespace dragon::analyze {

// `identical` may be null. Its list can be of any length, so these write as they go.
void write_text(const Findings& findings, IdenticalFiles* identical, Output& output);
void write_json(const Findings& findings, IdenticalFiles* identical, Output& output);

std::string as_svg(const Findings& findings);

}  // namespace dragon::analyze
