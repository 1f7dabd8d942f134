#include "engine/plan/layout.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/limits.h"

namespace dragon {
namespace {

u64 common_multiple(u64 a, u64 b) {
  u64 product = 0;
  const bool endless =
      a == kEndless || b == kEndless || __builtin_mul_overflow(a / std::gcd(a, b), b, &product);
  return endless ? kEndless : product;
}

u64 task_bytes_for(const PlanSettings& settings, const File& file, bool carried) {
  if (carried) return std::min(settings.block_bytes, settings.carried_task_bytes);
  // A file of a few blocks should still reach every core, and leave none idle for long at its end.
  const u64 share = std::bit_floor(file.identity.size / (4 * settings.parallelism));
  return std::min(settings.block_bytes, std::max(share, limits::kTaskBytesMin));
}

// A library's state never leaves this machine, so its chains may as well have long links.
bool may_be_shipped(const Recipe& recipe, const File& file) {
  return std::none_of(recipe.measures.begin(), recipe.measures.end(), [&](const Measure& measure) {
    const u64 size = file.identity.size;
    return measure.info().spread == Spread::library && !measure.is_content_defined() &&
           std::min(measure.piece_bytes(size), size) > limits::kShippedLinkBytes;
  });
}

}  // namespace

Layout layout_for(const Recipe& recipe, const PlanSettings& settings, const File& file,
                  bool carried) {
  Layout layout;
  u64 task_bytes = task_bytes_for(settings, file, carried);
  u64 link_bytes = carried ? task_bytes : limits::kLinkBlocks * settings.block_bytes;
  const bool shipped = settings.shipped && may_be_shipped(recipe, file);
  if (shipped) {
    task_bytes = std::min(task_bytes, limits::kShippedTaskBytes);
    link_bytes = std::min(link_bytes, limits::kShippedLinkBytes);
  }
  u64 serial_unit = 1;  // Every serial measure starts a piece at its multiples.
  u64 piece_unit = 1;   // So does every measure that has pieces of a fixed size.
  for (const Measure& measure : recipe.measures) {
    const u64 piece = measure.piece_bytes(file.identity.size);
    if (measure.lists_chunks()) {
      task_bytes = std::min(task_bytes, measure.bytes * limits::kSpanPiecesMax);
      link_bytes = std::min(link_bytes, measure.bytes * limits::kSpanPiecesMax);
    }
    if (measure.is_content_defined()) {
      layout.overlap = std::max(layout.overlap, measure.bytes * limits::kSeamChunks);
      layout.chunk_bytes_max = std::max(layout.chunk_bytes_max, piece);
      continue;
    }
    if (measure.is_serial()) serial_unit = common_multiple(serial_unit, piece);
    if (piece != kEndless) piece_unit = common_multiple(piece_unit, piece);
  }

  // What two scans share is hashed twice, so it should be a small part of each. References cost
  // nothing to lengthen; bytes that are carried or sent must fit in memory, and rely on repairs.
  if (!carried) task_bytes = std::max(task_bytes, 16 * layout.overlap);
  if (shipped) task_bytes = std::min(task_bytes, limits::kShippedScanBytesMax);
  layout.overlap = std::min(layout.overlap, task_bytes / 4);
  task_bytes = std::max(task_bytes, layout.chunk_bytes_max);

  const u64 unit =
      piece_unit <= task_bytes ? common_multiple(piece_unit, serial_unit) : serial_unit;
  layout.strand_bytes = std::max(unit, task_bytes / unit * unit);
  layout.link_bytes = std::max(link_bytes, task_bytes);
  if (shipped) {
    const Layout wide = layout_for(
        recipe, {settings.block_bytes, settings.carried_task_bytes, settings.parallelism}, file,
        carried);
    layout.wide_bytes = std::min(wide.strand_bytes, wide.link_bytes);
  }
  return layout;
}

}  // namespace dragon
