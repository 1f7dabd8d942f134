// What to compute. A recipe does not change once it is made, and all threads share it.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/algorithm.h"

namespace dragon {

using kernels::Algorithm;
using kernels::Parallelism;
using kernels::Partial;

constexpr u64 kUnlimited = std::numeric_limits<u64>::max();

// How a file is cut into pieces, each of which is hashed as a message of its own.
enum class CutMode : u8 {
  whole,
  fixed_chunks,
  content_defined_chunks,
  // The file's digest is the digest of its parts' digests.
  s3_parts,
  dropbox_parts,
  // The file's digest is the root of Xet's tree over Xet's content-defined chunks.
  xet_chunks,
};

// As the size of S3's parts: a multipart upload of one part, however long or short.
constexpr u64 kOnePart = u64{1} << 62;

// One digest to compute: an algorithm, and how the file is cut into pieces for it.
struct DigestSpec {
  bool operator==(const DigestSpec&) const = default;

  const kernels::AlgorithmInfo& info() const { return kernels::info(algorithm); }
  bool is_serial() const { return info().parallelism != Parallelism::mergeable; }
  bool is_content_defined() const {
    return cut_mode == CutMode::content_defined_chunks || cut_mode == CutMode::xet_chunks;
  }
  bool lists_chunks() const {
    return cut_mode == CutMode::fixed_chunks || cut_mode == CutMode::content_defined_chunks;
  }
  bool has_parts() const {
    return cut_mode == CutMode::s3_parts || cut_mode == CutMode::dropbox_parts;
  }

  bool is_composite() const { return has_parts() || cut_mode == CutMode::xet_chunks; }

  // Of content-defined chunks, apart from a file's last.
  u64 chunk_bytes_min() const;
  // The length of every piece but the last; if they are content-defined, the greatest length.
  u64 piece_bytes(u64 file_bytes) const;

  Algorithm algorithm = Algorithm::blake3;
  CutMode cut_mode = CutMode::whole;
  // The size of a chunk or part, or the average size. For S3, 0 means whatever the AWS CLI chooses.
  u64 bytes = 0;
};

// The digests to compute from one read of a file.
struct Recipe {
  bool operator==(const Recipe&) const = default;

  bool lists_chunks() const;

  std::vector<DigestSpec> specs;
};

using RecipePtr = std::shared_ptr<const Recipe>;

// Interns recipes, so that equal ones have the same address. Files are packed into one task, or
// share a thread's SIMD lanes, only if their recipe pointers are equal. Belongs to one thread.
class RecipeCache {
 public:
  RecipePtr intern(Recipe recipe);

 private:
  std::vector<RecipePtr> recipes_;  // The newest last.
};

// The names that -a takes, the default first.
std::vector<std::string_view> digest_names();
std::optional<DigestSpec> spec_named(std::string_view name);
// One of those, for a name or a tag in any case and with any hyphens. Otherwise the text itself, in
// lower case.
std::string usual_digest_name(std::string_view text);
std::string_view name_of(const DigestSpec& spec);
std::string_view tag_of(const DigestSpec& spec);

// As --chunks takes it: `16K` or `cdc:16K`.
std::string chunking_of(const DigestSpec& spec);
// Returns nullopt if the size is invalid, or if the spec is a composite.
std::optional<DigestSpec> with_chunking(DigestSpec spec, std::string_view chunking);

}  // namespace dragon
