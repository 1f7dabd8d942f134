#include "formats/manifest/algorithm_candidates.h"

#include <algorithm>

#include "base/text.h"
#include "formats/manifest/manifest_name.h"

namespace dragon {
namespace {

// Every algorithm that a line may be in. Among those of one length, the likelier comes first, and
// one that is not ranked here comes last.
const std::vector<std::string_view>& known_names() {
  static const std::vector<std::string_view> known = [] {
    std::vector<std::string_view> names{"sha256", "blake3", "dropbox",   "md5",  "xxh128", "crc32",
                                        "crc32c", "xxh32",  "crc64nvme", "xxh3", "xxh64"};
    for (const std::string_view name : digest_names()) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
    return names;
  }();
  return known;
}

// It only orders the guesses, so a part of a word will do.
std::string hint_in(const std::string& file_name, const std::vector<std::string>& named) {
  if (const auto rare = std::ranges::find_if(named, must_be_named); rare != named.end())
    return *rare;
  const std::string name = to_lower(file_name);
  if (name.starts_with("b3") || name.find(".b3") != std::string::npos) return "blake3";
  std::string_view longest;
  for (const std::string_view known : known_names()) {
    if (name.find(known) != std::string::npos && known.size() > longest.size()) longest = known;
  }
  return std::string(longest);
}

}  // namespace

const std::vector<std::string_view>& names_with_length(size_t digest_bytes) {
  static const auto by_length = [] {
    std::array<std::vector<std::string_view>, kernels::kDigestBytesMax + 1> names;
    for (const std::string_view name : known_names())
      names.at(spec_named(name).value().info().digest_bytes).push_back(name);
    return names;
  }();
  return by_length.at(digest_bytes);
}

bool must_be_named(std::string_view name) {
  return name == "blake2b" || name.starts_with("sha3-") || name == "adler32" || name == "xet";
}

AlgorithmCandidates::AlgorithmCandidates(const std::vector<DigestSpec>& chosen,
                                         const std::string& file_name)
    : named_(algorithms_named_by(file_name)), hint_(hint_in(file_name, named_)) {
  for (const DigestSpec& spec : chosen) chosen_.emplace_back(name_of(spec));
}

ExpectedDigest AlgorithmCandidates::for_digest(const ListedDigest& listed) const {
  ExpectedDigest expected{listed.digest, {}, listed.name.empty()};
  std::vector<std::string_view>& names = expected.names;
  names.reserve(names_with_length(listed.digest.size).size());
  for (const std::string_view name : names_with_length(listed.digest.size)) {
    if (!is_candidate(name, listed)) continue;
    names.insert(name == hint_ ? names.begin() : names.end(), name);
    expected.is_hinted |= name == hint_;
  }
  return expected;
}

// Without a count of parts, an S3 digest is the plain one.
bool AlgorithmCandidates::is_candidate(std::string_view name, const ListedDigest& listed) const {
  if (!listed.name.empty()) return name == listed.name;
  // b2sum -l writes shorter digests, which must not fail as those of another algorithm.
  if (chosen_.empty() && named_.size() == 1 && named_[0] == "blake2b" &&
      listed.digest.size < kernels::kDigestBytesMax)
    return false;
  if (!chosen_.empty()) return std::ranges::count(chosen_, name) != 0;
  return name.starts_with("s3") == (listed.digest.s3_parts != 0) &&
         (!must_be_named(name) || std::ranges::count(named_, name) != 0);
}

}  // namespace dragon
