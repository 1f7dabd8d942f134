// Recognises a sound list in a layout that DRAGON does not read, so that it can be refused by name.
// Otherwise its lines would be called damaged, or their other fields taken for parts of names.
#pragma once

#include <functional>

#include "formats/manifest/manifest_reader.h"

namespace dragon {

// Gives the size of the file that has a name, or nullopt if there is no such file.
using SizeOfFile = std::function<std::optional<u64>(const std::string&)>;

// It judges by the first items of a new reader.
std::optional<std::string> foreign_layout_of(ManifestReader& reader, const SizeOfFile& size_of);

}  // namespace dragon
