#include "engine/workers/segmenter.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace dragon {
namespace {

bool is_blank(std::span<const u8> bytes) {
  return bytes.empty() ||
         (bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace

void SegmentList::reset(Algorithm algorithm) {
  algorithm_ = &kernels::info(algorithm);
  segments_.clear();
  endings_.clear();
}

void SegmentList::seal() {
  digests_.resize(segments_.size() * algorithm_->digest_bytes);
  u8* next = digests_.data();
  for (kernels::Segment& segment : segments_) {
    if (segment.partial == nullptr)
      segment.digest = std::exchange(next, next + algorithm_->digest_bytes);
  }
}

void SegmentList::finalize() {
  const size_t size = algorithm_->digest_bytes;
  const u8* next = digests_.data();
  for (Ending& ending : endings_) {
    std::vector<u8>& digests = ending.into->digests;
    if (!ending.partial) {
      digests.insert(digests.end(), next, next + size);
      next += size;
    } else if (ending.is_head) {
      ending.into->head = std::move(*ending.partial);
    } else {
      digests.resize(digests.size() + size);
      algorithm_->finish(*ending.partial, digests.data() + digests.size() - size);
    }
  }
}

Segmenter::Segmenter(const Span& span, const DigestSpec& spec, size_t index, Pieces& into)
    : spec_(&spec),
      into_(&into),
      piece_bytes_(spec.piece_bytes(span.file->identity.size)),
      position_(span.offset),
      piece_start_(span.offset),
      stop_(span.end()),
      end_(spec.is_content_defined() ? span.readable_end() : span.end()),
      ends_file_(span.reaches_file_end && end_ == span.readable_end()),
      // An empty file has a digest, but no chunks and no parts.
      done_(span.rescan_spec.value_or(index) != index ||
            (span.length == 0 && spec.cut_mode != CutMode::whole)) {
  if (done_) return;
  if (spec.is_content_defined()) {
    if (spec.cut_mode == CutMode::xet_chunks) {
      scanner_ = kernels::xet::Scanner();
    } else {
      scanner_ = kernels::fastcdc::Scanner(static_cast<u32>(spec.bytes));
    }
    stop_ = std::min(end_, stop_ + span.overlap);
  } else if (const u64 within = span.offset % piece_bytes_; within != 0) {
    piece_start_ -= within;
    is_head_ = !spec.is_serial();
    partial_ = std::make_unique<Partial>(is_head_ ? spec.info().begin(within)
                                                  : span.states.at(index).value());
  }
}

void Segmenter::cut(std::span<const u8> bytes, SegmentList& list) {
  if (done_) return;
  bytes = bytes.first(std::min<u64>(bytes.size(), end_ - position_));
  const bool file_ends = ends_file_ && position_ + bytes.size() == end_;
  do {
    const auto [length, at_cut] = find_cut(bytes, file_ends);
    const bool ends_piece = at_cut || (file_ends && length == bytes.size());
    if (spec_->is_content_defined()) blank_ = blank_ && is_blank(bytes.first(length));
    add_segment(bytes.first(length), ends_piece, list);
    bytes = bytes.subspan(length);
    done_ = position_ == end_ || (ends_piece && position_ >= stop_);
  } while (!done_ && !bytes.empty());
}

kernels::fastcdc::Scanner::Step Segmenter::find_cut(std::span<const u8> bytes, bool file_ends) {
  if (auto* fastcdc = std::get_if<kernels::fastcdc::Scanner>(&scanner_))
    return fastcdc->advance(bytes, file_ends);
  if (auto* xet = std::get_if<kernels::xet::Scanner>(&scanner_)) return xet->advance(bytes);
  const u64 piece_left = piece_bytes_ - (position_ - piece_start_);
  return {std::min<u64>(bytes.size(), piece_left), piece_left <= bytes.size()};
}

void Segmenter::add_chunk(std::span<const u8> bytes, bool is_blank, SegmentList& list) {
  blank_ = is_blank;
  add_segment(bytes, true, list);
  done_ = position_ >= stop_;
}

void Segmenter::add_segment(std::span<const u8> bytes, bool ends_piece, SegmentList& list) {
  if (!partial_ && !ends_piece) partial_ = std::make_unique<Partial>(spec_->info().begin(0));
  list.segments_.push_back(
      {.bytes = bytes, .partial = partial_.get(), .offset = position_ - piece_start_});
  position_ += bytes.size();
  if (!ends_piece) return;

  list.endings_.push_back({into_, std::move(partial_), std::exchange(is_head_, false)});
  if (spec_->is_content_defined()) {
    into_->lengths.push_back(static_cast<u32>(position_ - piece_start_));
    into_->blank.push_back(std::exchange(blank_, true));
  }
  piece_start_ = position_;
}

void Segmenter::finish() {
  if (partial_) into_->tail = std::move(*partial_);
}

}  // namespace dragon
