#include "tools/check/manifest_name.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace dragon::check {

std::vector<std::string> algorithms_named_by(const std::string& file_name) {
  // Not `dropbox`, which in a name more likely says where the files are from.
  constexpr std::array<std::string_view, 14> kAlgorithms{
      "blake3", "md5",    "sha1",      "sha224", "sha256", "sha384", "sha512",
      "crc32",  "crc32c", "crc64nvme", "xxh3",   "xxh32",  "xxh64",  "xxh128"};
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
    if (std::ranges::count(kAlgorithms, word) != 0) named.push_back(std::move(word));
    if (end == name.end()) break;
  }
  return named;
}

}  // namespace dragon::check
