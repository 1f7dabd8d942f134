// One GPU thread would need milliseconds to follow a long span from cut to cut. So each span is
// divided into sections, which are searched at once, each as though a chunk began at its start and
// for some way into the next. By then the two nearly always cut at the same place. If they do not,
// as in a long run of one byte, the rest of the span is searched again from its last true cut.
#include "engine/workers/gpu/chunk_finder.h"

#include <algorithm>

namespace dragon::gpu {
namespace {

using Search = DeviceBuffer::Search;

// In average chunks. It is a multiple of the longest chunk, so that sections which start from a
// true cut in a run of one byte are all right.
constexpr u64 kSectionChunks = 32;
// After this many tries, what is left of a span is one section.
constexpr unsigned kSectionedTriesMax = 3;

}  // namespace

void find_chunks(DeviceBuffer& buffer, u32 average, std::span<const Search> searches,
                 const DeviceBuffer::OnChunk& on_chunk) {
  const u8* end = buffer.bytes().data();
  for (const Search& search : searches)
    end = std::max(end, search.bytes.data() + search.bytes.size());
  buffer.scan(average, end);

  std::vector<u64> last_cuts(searches.size());  // Counted from the start of each search.
  for (unsigned tries = 0;; ++tries) {
    std::vector<Search> sections;
    std::vector<size_t> owners;
    for (size_t i = 0; i < searches.size(); ++i) {
      const auto& [bytes, stop] = searches[i];
      const u64 step = tries < kSectionedTriesMax ? kSectionChunks * average : stop;
      for (u64 at = last_cuts[i]; at < stop; at += step) {
        sections.push_back(
            {bytes.subspan(at), std::min(stop - at, step + kOverlapChunks * average)});
        owners.push_back(i);
      }
    }
    if (sections.empty()) return;
    // Whichever section found it, a chunk that begins at a true cut is a true chunk.
    buffer.search(sections, [&](size_t section, DeviceBytes chunk, bool is_blank) {
      const size_t owner = owners[section];
      if (chunk.data() != searches[owner].bytes.data() + last_cuts[owner]) return;
      last_cuts[owner] += chunk.size();
      on_chunk(owner, chunk, is_blank);
    });
  }
}

}  // namespace dragon::gpu
