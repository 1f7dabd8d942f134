#include "formats/manifest/manifest_name.h"

#include <algorithm>

#include "base/text.h"
#include "kernels/algorithm.h"

namespace dragon {

std::vector<std::string> algorithms_named_by(const std::string& file_name) {
  // Not the composites: `dropbox` in a name more likely says where the files are from.
  std::vector<std::string_view> algorithms{"sha224", "sha384"};
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms())
    algorithms.push_back(row.name);
  std::string name = to_lower(file_name);
  if (const size_t at = name.find("sha-"); at != std::string::npos) name.erase(at + 3, 1);

  std::vector<std::string> named;
  for (auto start = name.begin(), end = start; end != name.end(); start = end + 1) {
    end = std::find_if(start, name.end(), [](u8 c) { return std::isalnum(c) == 0; });
    std::string word(start, end);
    bool has_suffix = false;
    for (const std::string_view suffix : {"checksums", "checksum", "sums", "sum"}) {
      if (has_suffix || !word.ends_with(suffix)) continue;
      word.resize(word.size() - suffix.size());
      has_suffix = true;
    }
    // On its own, b3 could be a disk or a bucket.
    const bool is_extension = start != name.begin() && start[-1] == '.';
    if (word == "b3" && (has_suffix || is_extension)) word = "blake3";
    if (std::ranges::count(algorithms, word) != 0) named.push_back(std::move(word));
    if (end == name.end()) break;
  }
  return named;
}

}  // namespace dragon
