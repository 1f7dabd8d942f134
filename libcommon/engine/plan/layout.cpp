#include "engine/plan/layout.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/limits.h"
#include "model/task.h"

namespace dragon {
namespace {

// A chain is idle between two links, so links that are read from a file are this many blocks long.
constexpr u64 kLinkBlocks = 4;
// Xet's rule does not depend on a chunk's length so far, so two scans agree sooner than FastCDC's.
constexpr u64 kXetOverlapChunks = 4;
// The longest content-defined scan that may go to a server.
constexpr u64 kRemoteScanBytesMax = 16 * kMiB;

u64 common_multiple(u64 a, u64 b) {
  u64 product = 0;
  const bool is_unlimited =
      a == kUnlimited || b == kUnlimited || __builtin_mul_overflow(a / std::gcd(a, b), b, &product);
  return is_unlimited ? kUnlimited : product;
}

u64 task_bytes_for(const PlanSettings& settings, const File& file, ReadMode mode) {
  if (is_inline(mode)) return std::min(settings.block_bytes, settings.inline_task_bytes);
  // A file of a few blocks should still reach every core, and leave none idle for long at its end.
  const u64 share = std::bit_floor(file.identity.size / (4 * settings.parallelism));
  return std::min(settings.block_bytes, std::max(share, kTaskBytesMin));
}

// A library's hash state cannot go to a server, so such a chain need not be cut into short links.
bool may_go_to_server(const Recipe& recipe, const File& file) {
  return std::none_of(recipe.specs.begin(), recipe.specs.end(), [&](const DigestSpec& spec) {
    const u64 size = file.identity.size;
    return spec.info().parallelism == Parallelism::library && !spec.is_content_defined() &&
           std::min(spec.piece_bytes(size), size) > kRemoteLinkBytes;
  });
}

// Neither the journal nor a server takes a library's hash state. So a piece of moderate size is
// better hashed in one span, if either may get it. Returns the largest such size, or 0.
u64 library_piece_bytes(const Recipe& recipe, const File& file, const PlanSettings& settings) {
  u64 bytes = 0;
  for (const DigestSpec& spec : recipe.specs) {
    const u64 piece = std::min(spec.piece_bytes(file.identity.size), file.identity.size);
    if (spec.info().parallelism == Parallelism::library && !spec.is_content_defined() &&
        piece <= kRemoteLinkBytes && (spec.lists_chunks() || settings.has_servers))
      bytes = std::max(bytes, piece);
  }
  return bytes;
}

}  // namespace

Layout layout_for(const Recipe& recipe, const PlanSettings& settings, const File& file,
                  ReadMode mode) {
  Layout layout;
  u64 task_bytes = task_bytes_for(settings, file, mode);
  // The less one file needs at once, the more disks can be read within the memory budget.
  if (mode == ReadMode::loaded &&
      std::ranges::none_of(recipe.specs, &DigestSpec::is_content_defined))
    task_bytes = std::min(task_bytes, kTaskBytesMin);
  u64 link_bytes = is_inline(mode) ? task_bytes : kLinkBlocks * settings.block_bytes;
  if (mode == ReadMode::loaded)
    link_bytes = std::max(link_bytes, library_piece_bytes(recipe, file, settings));
  const bool has_servers = settings.has_servers && may_go_to_server(recipe, file);
  if (has_servers) {
    task_bytes = std::min(task_bytes, kRemoteTaskBytes);
    link_bytes = std::min(link_bytes, kRemoteLinkBytes);
  }
  u64 serial_unit = 1;  // Every serial spec starts a piece at each multiple of this.
  u64 piece_unit = 1;   // The same, for every spec with pieces of a fixed size.
  for (const DigestSpec& spec : recipe.specs) {
    const u64 piece = spec.piece_bytes(file.identity.size);
    if (spec.lists_chunks()) {
      task_bytes = std::min(task_bytes, spec.bytes * kSpanPiecesMax);
      link_bytes = std::min(link_bytes, spec.bytes * kSpanPiecesMax);
    }
    if (spec.is_content_defined()) {
      const u64 chunks = spec.cut_mode == CutMode::xet_chunks ? kXetOverlapChunks : kOverlapChunks;
      layout.overlap = std::max(layout.overlap, spec.bytes * chunks);
      layout.chunk_bytes_max = std::max(layout.chunk_bytes_max, piece);
      continue;
    }
    if (spec.is_serial()) serial_unit = common_multiple(serial_unit, piece);
    if (piece != kUnlimited) piece_unit = common_multiple(piece_unit, piece);
  }

  // The overlap of two scans is hashed twice, so it should be a small part of each. A span that is
  // read locally can simply be longer. Data that is inline or sent to a server must fit in memory,
  // so it gets a shorter overlap and relies on rescans.
  if (!is_inline(mode))
    task_bytes = std::max(task_bytes, std::min(16 * layout.overlap, settings.scan_bytes_max));
  if (has_servers) task_bytes = std::min(task_bytes, kRemoteScanBytesMax);
  layout.overlap = std::min(layout.overlap, task_bytes / 4);
  task_bytes = std::max(task_bytes, layout.chunk_bytes_max);

  const u64 unit =
      piece_unit <= task_bytes ? common_multiple(piece_unit, serial_unit) : serial_unit;
  layout.stripe_bytes = std::max(unit, task_bytes / unit * unit);
  layout.link_bytes = std::max(link_bytes, task_bytes);
  if (has_servers) {
    PlanSettings local = settings;
    local.has_servers = false;
    const Layout wide = layout_for(recipe, local, file, mode);
    layout.wide_bytes = std::min(wide.stripe_bytes, wide.link_bytes);
  }
  return layout;
}

}  // namespace dragon
