#include "model/recipe.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/limits.h"
#include "base/text.h"
#include "base/units.h"
#include "kernels/xet/scanner.h"

namespace dragon {
namespace {

struct Composite {
  std::string_view name;
  std::string_view tag;
  DigestSpec spec;
};

constexpr std::array<Composite, 7> kComposites{{
    {"s3etag", "S3ETAG", {Algorithm::md5, CutMode::s3_parts, 0}},
    {"s3sha256", "S3SHA256", {Algorithm::sha256, CutMode::s3_parts, 0}},
    {"dropbox", "DROPBOX", {Algorithm::sha256, CutMode::dropbox_parts, 4 * kMiB}},
    {"s3sha1", "S3SHA1", {Algorithm::sha1, CutMode::s3_parts, 0}},
    {"s3crc32", "S3CRC32", {Algorithm::crc32, CutMode::s3_parts, 0}},
    {"s3crc32c", "S3CRC32C", {Algorithm::crc32c, CutMode::s3_parts, 0}},
    {"xet", "XET", {Algorithm::xet, CutMode::xet_chunks, kernels::xet::kChunkBytesAverage}},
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

u64 DigestSpec::chunk_bytes_min() const {
  return cut_mode == CutMode::xet_chunks
             ? kernels::xet::kChunkBytesMin
             : kernels::fastcdc::parameters_for(static_cast<u32>(bytes)).minimum;
}

u64 DigestSpec::piece_bytes(u64 file_bytes) const {
  if (cut_mode == CutMode::whole) return kUnlimited;
  if (cut_mode == CutMode::xet_chunks) return kernels::xet::kChunkBytesMax;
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
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms()) {
    if (row.id != Algorithm::xet) names.push_back(row.name);
  }
  for (const Composite& row : kComposites) names.push_back(row.name);
  return names;
}

std::optional<DigestSpec> spec_named(std::string_view name) {
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms()) {
    if (row.name == name && row.id != Algorithm::xet) return DigestSpec{.algorithm = row.id};
  }
  for (const Composite& row : kComposites) {
    if (row.name == name) return row.spec;
  }
  return {};
}

std::string usual_digest_name(std::string_view text) {
  const auto bare = [](std::string_view spelling) {
    std::string name = to_lower(spelling);
    std::erase_if(name, [](char c) { return c == '-' || c == '_'; });
    return name;
  };
  static const auto usual_names = [&] {
    // These are OpenSSL's spellings.
    std::map<std::string, std::string_view> names{{"sha2224", "sha224"},
                                                  {"sha2256", "sha256"},
                                                  {"sha2384", "sha384"},
                                                  {"sha2512", "sha512"},
                                                  {"blake2b512", "blake2b"}};
    for (const std::string_view name : digest_names()) names.emplace(bare(name), name);
    return names;
  }();
  const auto usual = usual_names.find(bare(text));
  return usual != usual_names.end() ? std::string(usual->second) : to_lower(text);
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
  if (spec.is_composite()) return {};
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
