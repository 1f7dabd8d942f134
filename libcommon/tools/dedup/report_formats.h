// The report of dragon-dedup, as it is printed.
#pragma once

#include "tools/dedup/settings.h"

namespace dragon::dedup {

std::string as_text_report(const Report& report, bool is_dry_run);
// One object, and a newline.
std::string as_json_report(const Report& report, bool is_dry_run);

}  // namespace dragon::dedup
