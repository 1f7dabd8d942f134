#include "tools/audit/file_reader.h"

namespace dragon::audit {

Recipe recipe_with(const Recipe& ledger_recipe, const std::optional<Import>& imported, bool all) {
  Recipe recipe = ledger_recipe;
  if (!imported) return recipe;
  for (const DigestSpec& spec :
       std::span(imported->specs).first(all || imported->is_guess ? imported->specs.size() : 1)) {
    if (spec != ledger_recipe.specs[0]) recipe.specs.push_back(spec);
  }
  return recipe;
}

void ReadOutcome::chunks(const File& /*file*/, const ChunkRun& run) {
  if (run.spec == 1) {
    found.content.ranges += as_text(run.digests);
  } else {
    listings_[run.spec].add(run.digests);
  }
}

void ReadOutcome::file_done(const File& file, const FileDigests& digests) {
  for (size_t i = 2; i < digests.by_spec.size(); ++i) {
    const std::string_view digest = as_text(digests.by_spec[i].bytes());
    digests_.push_back(digest.empty() ? listings_[i].finish() : std::string(digest));
  }
  found = {{digests.size, file.identity.modified, std::string(as_text(digests.by_spec[0].bytes())),
            std::move(found.content.ranges), file.identity.changed},
           FileStat::of(file.identity).stamp};
}

void ReadOutcome::file_failed(const File& file, const InputError& cause) {
  error = cause;
  found.content.size = file.identity.size;
  found.content.modified = file.identity.modified;
}

void ReadOutcome::compare_with(const std::optional<Import>& imported) {
  found.matches_import = imported && (found.content.digest == imported->digest ||
                                      std::ranges::count(digests_, imported->digest) != 0);
}

FileReader::FileReader(const Context& context, const AlgorithmSet& algorithms)
    : context_(context),
      engine_(context.settings.workers, algorithms,
              storage_for({.directory = current_directory()}, context.settings.workers),
              context.log) {}

WalkSettings FileReader::walk_beneath(size_t prefix_bytes) const {
  return {.earlier_operand_bytes = prefix_bytes, .threads = context_.settings.walk.threads};
}

ReadOutcome FileReader::read(const std::string& prefix, const Entry& entry,
                             std::optional<Clock::time_point> deadline) {
  ReadOutcome outcome;
  reverify(
      engine_, {.operands = {prefix + entry.path}, .walk = walk_beneath(prefix.size())},
      std::make_shared<const Recipe>(recipe_with(*context_.ledger.recipe(), entry.imported, true)),
      outcome, deadline);
  outcome.compare_with(entry.imported);
  return outcome;
}

}  // namespace dragon::audit
