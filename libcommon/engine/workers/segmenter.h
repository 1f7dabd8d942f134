// Cuts one span's bytes, as they are read, into the segments that one digest spec hashes.
// Belongs to one worker thread.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/xet/scanner.h"
#include "model/task.h"

namespace dragon {

// One algorithm's work in one batch: hash the segments on the CPU or a GPU, then finalize().
class SegmentList {
 public:
  std::span<const kernels::Segment> segments() const { return segments_; }

  void reset(Algorithm algorithm);
  // Call after the last segment is added. Gives each whole message a buffer for its digest.
  void seal();
  // Finishes the pieces that ended, and adds them to their spans' results.
  void finalize();

 private:
  friend class Segmenter;

  struct Ending {
    Pieces* into;
    std::unique_ptr<Partial> partial;  // Null if the piece was one segment.
    bool is_head;
  };

  const kernels::AlgorithmInfo* algorithm_ = nullptr;
  std::vector<kernels::Segment> segments_;
  std::vector<Ending> endings_;
  std::vector<u8> digests_;
};

class Segmenter {
 public:
  // `into` must stay where it is until the last batch is finalized.
  Segmenter(const Span& span, const DigestSpec& spec, size_t index, Pieces& into);

  // The span's next bytes. They are read only to find content-defined chunks.
  void cut(std::span<const u8> bytes, SegmentList& list);
  // Instead of cut(): the next content-defined chunk, which a GPU has found. It is not read.
  void add_chunk(std::span<const u8> bytes, bool is_blank, SegmentList& list);
  bool done() const { return done_; }
  // The offset in the file from which no further piece is begun.
  u64 stop() const { return stop_; }

  // Call once every batch is finalized. Stores the unfinished last piece, if any, as the tail.
  void finish();

 private:
  kernels::fastcdc::Scanner::Step find_cut(std::span<const u8> bytes, bool file_ends);
  void add_segment(std::span<const u8> bytes, bool ends_piece, SegmentList& list);

  const DigestSpec* spec_;
  Pieces* into_;
  u64 piece_bytes_;
  u64 position_;
  u64 piece_start_;
  u64 stop_;        // No piece is begun from here on.
  u64 end_;         // Nothing is read from here on.
  bool ends_file_;  // At `end_`.
  bool done_;
  bool is_head_ = false;
  bool blank_ = true;
  std::unique_ptr<Partial> partial_;
  std::variant<std::monostate, kernels::fastcdc::Scanner, kernels::xet::Scanner> scanner_;
};

}  // namespace dragon
