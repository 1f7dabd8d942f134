// The algorithms that the digests of one manifest could be in. Names are as -a takes them. No I/O.
#pragma once

#include "formats/manifest/expectation.h"

namespace dragon {

class AlgorithmCandidates {
 public:
  // `chosen` are those of -a, and `file_name` is the manifest's.
  AlgorithmCandidates(const std::vector<DigestSpec>& chosen, const std::string& file_name);

  // For Manifest::algorithms.
  const std::vector<std::string>& expected() const { return chosen_.empty() ? named_ : chosen_; }
  // Its names are empty if no algorithm fits.
  ExpectedDigest for_digest(const ListedDigest& listed) const;

 private:
  bool is_candidate(std::string_view name, const ListedDigest& listed) const;

  std::vector<std::string> chosen_;
  std::vector<std::string> named_;  // By the manifest's name.
  std::string hint_;                // The one that is tried first.
};

// The algorithms with digests of this length, the likeliest first.
const std::vector<std::string_view>& names_with_length(size_t digest_bytes);
// Whether the algorithm is tried on an untagged line only if -a or the manifest's name asks for it.
// A commoner one has its length, and each further guess makes a check slower and weaker.
bool must_be_named(std::string_view name);

}  // namespace dragon
