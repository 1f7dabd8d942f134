#include "model/task.h"

#include <algorithm>

namespace dragon {

std::vector<std::optional<Partial>> serial_states_after(const Recipe& recipe,
                                                        const std::vector<Pieces>& by_spec) {
  std::vector<std::optional<Partial>> states;
  for (size_t i = 0; i < by_spec.size(); ++i) {
    if (!by_spec[i].tail || !recipe.specs[i].is_serial()) continue;
    states.resize(by_spec.size());
    states[i] = by_spec[i].tail;
  }
  return states;
}

AlgorithmSet algorithms_of(const Recipe& recipe) {
  AlgorithmSet algorithms;
  for (const DigestSpec& spec : recipe.specs) algorithms.set(static_cast<size_t>(spec.algorithm));
  return algorithms;
}

Requirements requirements_of(const Recipe& recipe, const Span& span) {
  Requirements requirements{.algorithms = algorithms_of(recipe),
                            .bytes = span.length + span.overscan};
  const bool ends_file = span.reaches_file_end && span.overscan == 0;
  for (const DigestSpec& spec : recipe.specs) {
    if (!spec.is_serial()) continue;
    const u64 piece = spec.piece_bytes(span.file->identity.size);
    const bool chained = !spec.is_content_defined() &&
                         (span.offset % piece != 0 || (span.end() % piece != 0 && !ends_file));
    const u64 longest = std::min(piece, span.length + span.overscan);
    requirements.long_messages |= chained || spec.has_parts() || longest > kShortMessageBytesMax;
    requirements.library_state |= chained && spec.info().parallelism == Parallelism::library;
  }
  return requirements;
}

}  // namespace dragon
