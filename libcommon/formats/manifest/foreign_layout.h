// Recognises a sound list in a layout that DRAGON does not read, so that it can be refused by name.
// Otherwise its lines would be called damaged, or their other fields taken for parts of names.
#pragma once

#include <functional>

#include "formats/manifest/manifest_reader.h"

namespace dragon {

// It judges by the first items of a new reader. `exists` says whether there is a file by a name.
std::optional<std::string> foreign_layout_of(ManifestReader& reader,
                                             const std::function<bool(const std::string&)>& exists);

}  // namespace dragon
