#include "formats/manifest/manifest_name.h"

#include <algorithm>

#include "base/text.h"
#include "model/recipe.h"

namespace dragon {
namespace {

// On its own, b3 could be a disk or a bucket, and `dropbox` more likely says where the files are
// from. So some words count only if they are `marked`: an extension, or followed by SUMS or the
// like.
std::vector<std::string> algorithms_for_word(const std::string& word, bool is_marked) {
  if (word == "sha3") return {"sha3-256", "sha3-512"};
  if (word == "blake2" || (word == "b2" && is_marked)) return {"blake2b"};
  if (word == "b3" && is_marked) return {"blake3"};
  if (word == "xet" && is_marked) return {"xet"};
  const std::string name = usual_digest_name(word);
  const std::optional<DigestSpec> spec = spec_named(name);
  if (spec && !spec->is_composite()) return {name};
  return {};
}

}  // namespace

std::vector<std::string> algorithms_named_by(const std::string& file_name) {
  std::string name = to_lower(file_name);
  for (const std::string_view split : {"sha-", "sha3-256", "sha3-512", "sha3_256", "sha3_512"}) {
    if (const size_t at = name.find(split); at != std::string::npos)
      name.erase(at + split.find_first_of("-_"), 1);
  }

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
    const bool is_extension = start != name.begin() && start[-1] == '.';
    for (std::string& algorithm : algorithms_for_word(word, has_suffix || is_extension))
      named.push_back(std::move(algorithm));
    if (end == name.end()) break;
  }
  return named;
}

std::optional<std::string> file_beside(const std::string& manifest_path) {
  const size_t dot = manifest_path.rfind('.');
  if (dot == std::string::npos || dot <= manifest_path.rfind('/') + 1 ||
      algorithms_named_by(manifest_path.substr(dot)).empty())
    return {};
  return manifest_path.substr(0, dot);
}

}  // namespace dragon
