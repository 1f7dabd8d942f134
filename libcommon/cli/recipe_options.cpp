#include "cli/recipe_options.h"

#include <algorithm>

#include "base/limits.h"
#include "base/units.h"
#include "formats/table.h"

namespace dragon {

DigestSpec spec_among(const std::vector<std::string_view>& names, const Value& typed) {
  const std::string name = usual_digest_name(typed.text);
  if (std::ranges::count(names, name) == 0) typed.choice(names);
  return spec_named(name).value();
}

DigestSpec chunked(const DigestSpec& algorithm, const Value& chunking) {
  if (const std::optional<DigestSpec> spec = with_chunking(algorithm, chunking.text)) return *spec;
  if (algorithm.is_composite()) {
    chunking.refuse(std::string(name_of(algorithm)) +
                    " is a digest of a whole file's parts; chunks need a plain algorithm");
  }
  if (!chunking.text.starts_with("cdc:"))
    chunking.size(limits::kChunkBytesMin, limits::kChunkBytesMax);
  chunking.refuse("the average size must be a power of two from 1K to 4M");
}

std::string RecipeOptions::help() {
  std::string text = "Algorithms:";
  for (const std::string_view name : digest_names()) text.append(" ").append(name);
  return wrap(text, 100).substr(0, text.size());
}

void RecipeOptions::declare(CommandLine& line) {
  line.section("What to compute");
  line.choices("NAME", digest_names());
  line.repeatable("-a,--algorithm", "NAME", algorithms,
                  "the digest, or several with commas (default blake3)");
  line.option("--chunks", "[cdc:]SIZE", chunks,
              "list chunks of this size, or content-defined of this average");
  line.option("--part-size", "SIZE", part_size,
              "for the S3 digests (default: as the AWS CLI chooses)");
}

RecipePtr RecipeOptions::resolve() const {
  Recipe recipe;
  std::vector<DigestSpec>& specs = recipe.specs;
  for (const Value& name : split_at_commas(values_of("-a", algorithms))) {
    const DigestSpec spec = spec_among(digest_names(), name);
    if (std::find(specs.begin(), specs.end(), spec) == specs.end()) specs.push_back(spec);
  }
  if (specs.empty()) specs.emplace_back();

  if (part_size) {
    const u64 bytes =
        Value{"--part-size", *part_size}.size(limits::kPartBytesMin, limits::kPartBytesMax);
    bool used = false;
    for (DigestSpec& spec : specs) {
      if (spec.cut_mode != CutMode::s3_parts) continue;
      spec.bytes = bytes;
      used = true;
    }
    if (!used)
      Value{"--part-size", *part_size}.refuse("only the S3 digests have parts of a chosen size");
  }
  if (chunks) {
    if (specs.size() > 1)
      Value{"--chunks", *chunks}.refuse("a listing is in one algorithm, and -a names several");
    specs[0] = chunked(specs[0], {"--chunks", *chunks});
  }
  return std::make_shared<const Recipe>(std::move(recipe));
}

}  // namespace dragon
