#include "engine/assemble/file_assembly.h"

#include <algorithm>

namespace dragon {
namespace {

size_t memory_of(const std::vector<Pieces>& measures) {
  // A fragment has up to two leaves of loose bytes, and the nodes between them.
  constexpr size_t kPartialBytes = 4096;
  size_t bytes = 0;
  for (const Pieces& pieces : measures) {
    bytes += sizeof pieces + pieces.digests.size() + pieces.lengths.size() * sizeof(u32) +
             (pieces.head || pieces.tail ? kPartialBytes : 0);
  }
  return bytes;
}

}  // namespace

FileAssembly::FileAssembly(const Recipe& recipe, const File& file) {
  measures_.reserve(recipe.measures.size());
  for (const Measure& measure : recipe.measures) {
    if (measure.is_content_defined()) {
      measures_.emplace_back(std::in_place_type<Stitcher>, measure, measures_.size());
    } else {
      measures_.emplace_back(std::in_place_type<Joiner>, measure, measures_.size(),
                             file.identity.size);
    }
  }
}

void FileAssembly::add(const Span& span, SpanResult result, std::vector<ChunkRun>& runs,
                       std::vector<Repair>& repairs) {
  if (span.reaches_file_end) size_ = span.readable_end();
  if (span.repairs) {
    std::get<Stitcher>(measures_[*span.repairs])
        .add_repair(span.offset, std::move(result.measures[*span.repairs]));
  } else if (span.offset != joined_bytes_) {
    early_bytes_ += memory_of(result.measures);
    early_.emplace(span.offset, Early{span.length, std::move(result.measures)});
  } else {
    join(span.length, std::move(result.measures), runs);
    while (auto next = early_.extract(joined_bytes_)) {
      early_bytes_ -= memory_of(next.mapped().measures);
      join(next.mapped().length, std::move(next.mapped().measures), runs);
    }
  }

  for (auto& measure : measures_) {
    auto* stitcher = std::get_if<Stitcher>(&measure);
    if (std::optional<Repair> repair =
            stitcher != nullptr ? stitcher->stitch(runs) : std::nullopt) {
      repair->reading = span.reading;
      repairs.push_back(*repair);
    }
  }
}

void FileAssembly::join(u64 length, std::vector<Pieces> measures, std::vector<ChunkRun>& runs) {
  for (size_t i = 0; i < measures_.size(); ++i) {
    if (auto* joiner = std::get_if<Joiner>(&measures_[i])) {
      joiner->add(std::move(measures[i]), joined_bytes_ + length, runs);
    } else {
      std::get<Stitcher>(measures_[i]).add_scan(joined_bytes_, length, std::move(measures[i]));
    }
  }
  joined_bytes_ += length;
}

u64 FileAssembly::settled_bytes() const {
  u64 bytes = joined_bytes_;
  for (const auto& measure : measures_) {
    if (const auto* stitcher = std::get_if<Stitcher>(&measure))
      bytes = std::min(bytes, stitcher->position());
  }
  return bytes;
}

size_t FileAssembly::bytes_held() const {
  size_t bytes = early_bytes_;
  for (const auto& measure : measures_) {
    if (const auto* stitcher = std::get_if<Stitcher>(&measure)) bytes += stitcher->bytes_held();
  }
  return bytes;
}

std::variant<FileDigests, Fault> FileAssembly::finish() {
  FileDigests digests{.size = joined_bytes_};
  for (auto& measure : measures_) {
    auto* joiner = std::get_if<Joiner>(&measure);
    if (joiner != nullptr && !joiner->suits(digests.size)) {
      return Fault{Fault::Kind::unreadable,
                   "its size was not known in advance, and it has too many S3 parts of the default "
                   "size; give --part-size"};
    }
    digests.measures.push_back(joiner != nullptr ? joiner->finish(digests.size) : Digest{});
  }
  return digests;
}

}  // namespace dragon
