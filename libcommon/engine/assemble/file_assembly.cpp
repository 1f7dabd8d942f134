#include "engine/assemble/file_assembly.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace dragon {
namespace {

size_t memory_of(const std::vector<Pieces>& by_spec) {
  // A BLAKE3 fragment holds up to two partial leaves, and the tree nodes between them.
  constexpr size_t kPartialBytes = 4096;
  size_t bytes = 0;
  for (const Pieces& pieces : by_spec) {
    bytes += sizeof pieces + pieces.digests.size() + pieces.lengths.size() * sizeof(u32) +
             (pieces.head || pieces.tail ? kPartialBytes : 0);
  }
  return bytes;
}

}  // namespace

FileAssembly::FileAssembly(const Submission& submission)
    : recipe_(submission.recipe), ranges_(submission.ranges) {
  const Recipe& recipe = *submission.recipe;
  const File& file = *submission.file;
  mergers_.reserve(recipe.specs.size());
  for (const DigestSpec& spec : recipe.specs) {
    if (spec.is_content_defined()) {
      mergers_.emplace_back(std::in_place_type<CdcMerger>, spec, mergers_.size());
    } else {
      mergers_.emplace_back(std::in_place_type<PieceMerger>, spec, mergers_.size(),
                            file.identity.size);
    }
  }
  if (ranges_) size_ = file.identity.size;
  skip_unwanted_bytes();
}

void FileAssembly::add(const Span& span, SpanResult result, std::optional<WorkerId> worker,
                       std::vector<ChunkRun>& runs, std::vector<Rescan>& rescans) {
  CHECK(result.by_spec.size() == mergers_.size());
  if (span.reaches_file_end) size_ = span.readable_end();
  if (span.rescan_spec) {
    std::get<CdcMerger>(mergers_[*span.rescan_spec])
        .add_rescan(span.offset, std::move(result.by_spec[*span.rescan_spec]));
  } else if (span.offset != joined_bytes_) {
    CHECK(span.offset > joined_bytes_ && !early_.contains(span.offset));
    early_bytes_ += memory_of(result.by_spec);
    early_.emplace(span.offset, Early{span.length, std::move(result.by_spec), worker});
  } else {
    join(span.length, std::move(result.by_spec), runs);
    while (auto next = early_.extract(joined_bytes_)) {
      early_bytes_ -= memory_of(next.mapped().by_spec);
      join(next.mapped().length, std::move(next.mapped().by_spec), runs);
    }
  }

  for (auto& merger : mergers_) {
    auto* cdc_merger = std::get_if<CdcMerger>(&merger);
    if (std::optional<Rescan> rescan =
            cdc_merger != nullptr ? cdc_merger->merge(runs) : std::nullopt) {
      rescan->attempt = span.attempt;
      rescans.push_back(*rescan);
    }
  }
}

ResumePoint FileAssembly::restart(FileAttempt attempt, std::vector<UnusedWork>& dropped) {
  for (const auto& [offset, early] : early_) {
    if (early.worker) dropped.push_back({*early.worker, early.length});
  }
  early_.clear();
  early_bytes_ = 0;
  ResumePoint point{attempt, joined_bytes_, states_};
  for (const auto& merger : mergers_) {
    const auto* cdc_merger = std::get_if<CdcMerger>(&merger);
    if (cdc_merger != nullptr && cdc_merger->awaited_rescan())
      point.rescans.emplace_back(*cdc_merger->awaited_rescan()).attempt = attempt;
  }
  return point;
}

void FileAssembly::join(u64 length, std::vector<Pieces> by_spec, std::vector<ChunkRun>& runs) {
  states_ = serial_states_after(*recipe_, by_spec);
  for (size_t i = 0; i < mergers_.size(); ++i) {
    if (auto* piece_merger = std::get_if<PieceMerger>(&mergers_[i])) {
      piece_merger->add(std::move(by_spec[i]), joined_bytes_ + length, runs);
    } else {
      std::get<CdcMerger>(mergers_[i]).add_scan(joined_bytes_, length, std::move(by_spec[i]));
    }
  }
  joined_bytes_ += length;
  skip_unwanted_bytes();
}

void FileAssembly::skip_unwanted_bytes() {
  if (!ranges_) return;
  const std::optional<ByteRange> next = ranges_->first_from(joined_bytes_);
  const u64 offset = std::min(next ? next->begin : kUnlimited, size_.value());
  if (std::exchange(joined_bytes_, offset) == offset) return;
  for (auto& merger : mergers_) std::get<PieceMerger>(merger).skip_to(offset);
}

u64 FileAssembly::finished_bytes() const {
  u64 bytes = joined_bytes_;
  for (const auto& merger : mergers_) {
    if (const auto* cdc_merger = std::get_if<CdcMerger>(&merger))
      bytes = std::min(bytes, cdc_merger->position());
  }
  return bytes;
}

size_t FileAssembly::bytes_held() const {
  size_t bytes = early_bytes_;
  for (const auto& merger : mergers_) {
    if (const auto* cdc_merger = std::get_if<CdcMerger>(&merger)) bytes += cdc_merger->bytes_held();
  }
  return bytes;
}

std::variant<FileDigests, InputError> FileAssembly::finish() {
  CHECK(complete());
  FileDigests digests{.size = joined_bytes_};
  for (auto& merger : mergers_) {
    auto* piece_merger = std::get_if<PieceMerger>(&merger);
    if (piece_merger != nullptr && !piece_merger->suits(digests.size)) {
      return InputError{InputError::Kind::too_many_parts};
    }
    digests.by_spec.push_back(piece_merger != nullptr ? piece_merger->finish(digests.size)
                                                      : std::get<CdcMerger>(merger).finish());
  }
  return digests;
}

}  // namespace dragon
