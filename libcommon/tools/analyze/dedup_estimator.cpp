#include "tools/analyze/dedup_estimator.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dragon::analyze {
namespace {

// At most this many chunks of a file are buffered outside the index until it is read without error.
constexpr size_t kProvisionalChunksMax = 65536;

// A tiny sample can give a huge estimate. Capped at 2^61, a few can be added without overflow.
u64 rounded(double value) { return static_cast<u64>(std::round(std::min(value, 0x1p61))); }

// Horvitz and Thompson's estimate of a sum over all the distinct chunks: each one in the sample
// counts as the inverse of its chance of being there.
class SampledSum {
 public:
  explicit SampledSum(u64 threshold) : threshold_(threshold), chance_(share_under(threshold)) {}

  void add(const Index::Entry& entry, u32 amount) {
    if (threshold_ == kUnlimited || entry.key() == kZeroChunk) {
      certain_ += amount;
    } else if (entry.high <= threshold_) {
      sampled_ += amount;
      squares_ += static_cast<double>(amount) * amount;
    }
  }

  void add(const SampledSum& other) {
    certain_ += other.certain_;
    sampled_ += other.sampled_;
    squares_ += other.squares_;
  }

  u64 value() const { return certain_ + rounded(static_cast<double>(sampled_) / chance_); }

  // `typical` is one chunk's usual amount, which sets the margin when the sample is empty.
  Estimate estimate(u64 typical, u64 max) const {
    if (threshold_ == kUnlimited) return {certain_, certain_, certain_, true};
    constexpr double kDeviationsFor95Percent = 1.96;
    constexpr double kUnseenFor95Percent = 3;
    const u64 margin =
        rounded((sampled_ == 0 ? kUnseenFor95Percent * static_cast<double>(typical)
                               : kDeviationsFor95Percent * std::sqrt((1 - chance_) * squares_)) /
                chance_);
    const u64 low = std::max(certain_ + sampled_, value() - std::min(value(), margin));
    return {std::min(value(), max), std::min(low, max), std::min(value() + margin, max), false};
  }

 private:
  u64 threshold_;
  double chance_;
  u64 certain_ = 0;
  u64 sampled_ = 0;
  double squares_ = 0;
};

// The classes of Result::repeats, by the most copies that a chunk in each may have.
constexpr std::array<u64, 6> kClassCopiesMax{1, 2, 9, 99, 999, kUnlimited};

// All that is wanted of the final index, so that one pass over it is enough.
struct IndexSums {
  struct Class {
    SampledSum chunks;
    SampledSum bytes;
  };

  IndexSums(u64 threshold, u64 known_threshold)
      : unseen(std::min(threshold, known_threshold)),
        classes(kClassCopiesMax.size(), {SampledSum(threshold), SampledSum(threshold)}) {}

  void add(const Index::Entry& entry) {
    size_t i = 0;
    while (entry.copies > kClassCopiesMax[i]) ++i;
    classes[i].chunks.add(entry, 1);
    classes[i].bytes.add(entry, entry.bytes);
    if (entry.is_known == 0) unseen.add(entry, entry.bytes);
  }

  void add(const IndexSums& other) {
    unseen.add(other.unseen);
    for (size_t i = 0; i < classes.size(); ++i) {
      classes[i].chunks.add(other.classes[i].chunks);
      classes[i].bytes.add(other.classes[i].bytes);
    }
  }

  std::vector<Repeats> repeats() const {
    std::vector<Repeats> found;
    for (size_t i = 0; i < classes.size(); ++i) {
      found.push_back({i == 0 ? 1 : kClassCopiesMax[i - 1] + 1,
                       i + 1 < classes.size() ? std::optional(kClassCopiesMax[i]) : std::nullopt});
      found.back().chunks = classes[i].chunks.value();
      found.back().unique_bytes = classes[i].bytes.value();
    }
    return found;
  }

  SampledSum unseen;
  std::vector<Class> classes;
};

}  // namespace

DedupEstimator::DedupEstimator(const DigestSpec& spec, u64 index_bytes, kernels::SimdLevel level,
                               unsigned threads)
    : spec_(spec),
      index_(index_bytes, threads),
      zeros_(spec, level),
      full_length_(spec.piece_bytes(0)),
      full_of_zeros_(zeros_.key_of(full_length_)) {}

void DedupEstimator::add(Key key, u32 length, u32 bytes) {
  const bool is_zeros = key == full_of_zeros_;
  if (is_zeros) key = kZeroChunk;
  last_ = {key.high, key.low, bytes};
  last_length_ = length;
  if (bytes == 0) return;
  sums_.bytes += bytes;
  ++sums_.chunks;
  if (is_zeros) {
    sums_.zero_bytes += bytes;
    ++sums_.zero_chunks;
  }
  if (key.high <= index_.threshold()) waiting_.emplace_back() = {key.high, key.low, bytes};
  if (waiting_.size() >= kProvisionalChunksMax) index_current_file();
}

void DedupEstimator::index_current_file() {
  if (!std::exchange(is_in_transaction_, true)) index_.begin_transaction();
  index_waiting();
}

void DedupEstimator::keep_file(const std::string& path) {
  // Chunking never cuts a run of zeros early, so only a file's last chunk can be a short zero one.
  if (last_.bytes != 0 && last_length_ != full_length_ &&
      last_.key() == zeros_.key_of(last_length_)) {
    sums_.zero_bytes += last_.bytes;
    ++sums_.zero_chunks;
  }
  index_waiting();
  if (std::exchange(is_in_transaction_, false)) index_.commit_transaction();
  const u64 bytes = sums_.bytes - before_file_.bytes;
  top_paths_.add(path, bytes,
                 std::min(bytes, rounded(sums_.duplicate_bytes - before_file_.duplicate_bytes)));
  before_file_ = sums_;
  last_ = {};
}

void DedupEstimator::drop_file() {
  waiting_.clear();
  if (std::exchange(is_in_transaction_, false)) index_.roll_back_transaction();
  sums_ = before_file_;
  last_ = {};
}

void DedupEstimator::index_waiting() {
  sums_.duplicate_bytes += index_.add_all(waiting_);
  waiting_.clear();
  sums_.bytes_indexed = sums_.bytes;
}

std::optional<double> DedupEstimator::running_ratio() const {
  const auto bytes = static_cast<double>(sums_.bytes_indexed);
  if (bytes <= sums_.duplicate_bytes) return {};
  return bytes / (bytes - sums_.duplicate_bytes);
}

Result DedupEstimator::conclude(std::optional<u64> known_threshold) {
  SampledSum unique(index_.threshold());
  SampledSum unique_chunks(index_.threshold());
  const IndexSums sums =
      index_.sum_entries(IndexSums(index_.threshold(), known_threshold.value_or(kUnlimited)));
  for (const IndexSums::Class& each : sums.classes) {
    unique.add(each.bytes);
    unique_chunks.add(each.chunks);
  }
  Result result{.spec = spec_,
                .bytes = sums_.bytes,
                .chunks = sums_.chunks,
                .unique = unique.estimate(spec_.bytes, sums_.bytes),
                .unique_chunks = std::min(unique_chunks.value(), sums_.chunks),
                .share_sampled = share_under(index_.threshold()),
                .zero_chunks = sums_.zero_chunks,
                .zero_bytes = sums_.zero_bytes,
                .repeats = sums.repeats(),
                .directories = top_paths_.directories(),
                .files = top_paths_.files()};
  if (known_threshold) result.unseen = sums.unseen.estimate(spec_.bytes, result.unique.high);
  return result;
}

}  // namespace dragon::analyze
