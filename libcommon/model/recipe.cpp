#include "model/recipe.h"

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/units.h"
#include "kernels/fastcdc/parameters.h"

namespace dragon {
namespace {

struct Composite {
  std::string_view name;
  std::string_view tag;
  DigestSpec spec;
};

constexpr std::array<Composite, 3> kComposites{{
    {"s3etag", "S3ETAG", {Algorithm::md5, CutMode::s3_parts, 0}},
    {"s3sha256", "S3SHA256", {Algorithm::sha256, CutMode::s3_parts, 0}},
    {"dropbox", "DROPBOX", {Algorithm::sha256, CutMode::dropbox_parts, 4 * kMiB}},
}};

const Composite* composite_of(const DigestSpec& spec) {
  const auto* found =
      std::find_if(kComposites.begin(), kComposites.end(), [&](const Composite& row) {
        return row.spec.algorithm == spec.algorithm && row.spec.cut_mode == spec.cut_mode;
      });
  return found == kComposites.end() ? nullptr : found;
}

u64 aws_cli_part_bytes(u64 file_bytes) {
  constexpr u64 kPartsMax = 10000;
  u64 bytes = 8 * kMiB;
  while (divide_up(file_bytes, bytes) > kPartsMax) bytes *= 2;
  return bytes;
}

}  // namespace

u64 DigestSpec::piece_bytes(u64 file_bytes) const {
  if (cut_mode == CutMode::whole) return kUnlimited;
  if (is_content_defined())
    return kernels::fastcdc::parameters_for(static_cast<u32>(bytes)).maximum;
  return bytes != 0 ? bytes : aws_cli_part_bytes(file_bytes);
}

bool Recipe::lists_chunks() const {
  return std::any_of(specs.begin(), specs.end(),
                     [](const DigestSpec& spec) { return spec.lists_chunks(); });
}

RecipePtr RecipeCache::intern(Recipe recipe) {
  for (const RecipePtr& known : recipes_) {
    if (*known == recipe) return known;
  }
  constexpr size_t kRecipesMax = 64;
  if (recipes_.size() == kRecipesMax) recipes_.erase(recipes_.begin());
  return recipes_.emplace_back(std::make_shared<const Recipe>(std::move(recipe)));
}

std::vector<std::string_view> digest_names() {
  std::vector<std::string_view> names;
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms()) names.push_back(row.name);
  for (const Composite& row : kComposites) names.push_back(row.name);
  return names;
}

std::optional<DigestSpec> spec_named(std::string_view name) {
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms()) {
    if (row.name == name) return DigestSpec{.algorithm = row.id};
  }
  for (const Composite& row : kComposites) {
    if (row.name == name) return row.spec;
  }
  return {};
}

std::string_view name_of(const DigestSpec& spec) {
  const Composite* composite = composite_of(spec);
  return composite != nullptr ? composite->name : spec.info().name;
}

std::string_view tag_of(const DigestSpec& spec) {
  const Composite* composite = composite_of(spec);
  return composite != nullptr ? composite->tag : spec.info().tag;
}

std::optional<DigestSpec> with_chunking(DigestSpec spec, std::string_view chunking) {
  constexpr std::string_view kPrefix = "cdc:";
  if (spec.has_parts()) return {};
  const bool is_cdc = chunking.starts_with(kPrefix);
  spec.cut_mode = is_cdc ? CutMode::content_defined_chunks : CutMode::fixed_chunks;
  const u64 bytes = spec.bytes =
      parse_size(chunking.substr(is_cdc ? kPrefix.size() : 0)).value_or(0);
  const bool is_possible =
      is_cdc ? std::has_single_bit(bytes) && bytes >= kernels::fastcdc::kAverageMin &&
                   bytes <= kernels::fastcdc::kAverageMax
             : bytes >= limits::kChunkBytesMin && bytes <= limits::kChunkBytesMax;
  return is_possible ? std::optional(spec) : std::nullopt;
}

std::string chunking_of(const DigestSpec& spec) {
  return (spec.is_content_defined() ? "cdc:" : "") + format_size(spec.bytes);
}

}  // namespace dragon
