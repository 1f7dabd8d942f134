#include "tools/analyze/reclaim_estimator.h"

#include <cmath>

namespace dragon::analyze {
namespace {

// `place` is the position of the chunk's first shared block.
constexpr const char* kCopiesTable = R"(
  CREATE TABLE copies (
    high INTEGER, low INTEGER, file_system INTEGER, bytes INTEGER, place INTEGER, shared INTEGER))";

// Of the copies in one place, all but one are shared already. A copy that is alone in its place,
// and yet is shared, has its blocks kept by some other file, such as a snapshot. Only one of those
// can be the copy that stays, and the others free nothing either.
constexpr const char* kSumCopies = R"(
  WITH places AS (
    SELECT high, low, file_system, count(*) AS copies, max(bytes) AS bytes,
           sum(shared) - max(shared) AS spare, iif(count(*) = 1, shared, 0) AS kept
    FROM copies WHERE high <= ? GROUP BY high, low, file_system, place),
  file_systems AS (
    SELECT high, low, file_system != 0 AS is_other, sum(copies) AS copies, max(bytes) AS bytes,
           sum(spare) + sum(kept) - max(kept) AS shared
    FROM places GROUP BY high, low, file_system)
  SELECT high, low, sum(shared), max(bytes), sum(is_other), sum(is_other * copies)
  FROM file_systems GROUP BY high, low)";

// SQLite's integers are signed. This keeps their order, and is its own inverse.
u64 with_sign_flipped(u64 number) { return number ^ (u64{1} << 63); }

}  // namespace

void ReclaimEstimator::add(const Key& key, u32 bytes, size_t file_system,
                           const std::vector<DiskExtent>& extents) {
  const auto first_shared = std::ranges::find_if(extents, &DiskExtent::is_shared);
  if (key.high > threshold_ || (file_system == 0 && first_shared == extents.end())) return;
  Database& database = database_ ? *database_ : database_.emplace(kCopiesTable);
  database.run(
      "INSERT INTO copies (rowid, high, low, file_system, bytes, place, shared) "
      "VALUES (?, ?, ?, ?, ?, ?, ?)",
      ++last_row_, with_sign_flipped(key.high), key.low, file_system, bytes,
      first_shared != extents.end() ? first_shared->position : kUnlimited,
      bytes_in(extents, &DiskExtent::is_shared));
  if (++rows_ > rows_max_) thin_out();
}

// The copies of one chunk stay or go together, so there may be too many rows even afterwards.
void ReclaimEstimator::thin_out() {
  Database& database = database_.value();
  threshold_ /= 2;
  database.run("DELETE FROM copies WHERE high > ?", with_sign_flipped(threshold_));
  rows_ -= database.rows_changed();
  rows_max_ = std::max(rows_max_, rows_ + rows_ / 2);
}

void ReclaimEstimator::keep_file() {
  last_kept_row_ = last_row_;
  preallocated_bytes_ += std::exchange(file_preallocated_bytes_, 0);
}

void ReclaimEstimator::drop_file() {
  file_preallocated_bytes_ = 0;
  if (!database_) return;
  database_->run("DELETE FROM copies WHERE rowid > ?", last_kept_row_);
  rows_ -= database_->rows_changed();
}

Reclaim ReclaimEstimator::conclude(const Result& result, Index& index) {
  const u64 threshold = std::min(threshold_, index.threshold());
  double shared = 0;
  double apart = 0;  // The copies that must stay because they are on different file systems.
  if (database_) {
    for (Database::Rows row = database_->query(kSumCopies, with_sign_flipped(threshold));
         row.next();) {
      const Key key{with_sign_flipped(row.count(0)), static_cast<u32>(row.number(1))};
      const double weight = key == kZeroChunk ? 1 : 1 / share_under(threshold);
      const u16 copies = index.copies_of(key);
      const bool is_on_first = copies > row.count(5) || copies == Index::kCopiesMax;
      shared += weight * static_cast<double>(row.number(2));
      apart += weight * static_cast<double>(row.number(3) * (row.number(4) + is_on_first - 1));
    }
  }
  // If no chunk of zeros was written, one of the preallocated ones counts as the unique one.
  const bool has_written_zeros = result.zero_bytes >= preallocated_bytes_ + result.spec.bytes;
  const u64 preallocated =
      preallocated_bytes_ -
      (has_written_zeros ? 0 : std::min(preallocated_bytes_, result.spec.bytes));
  const u64 duplicate_bytes = result.bytes - result.unique.value;
  const auto at_most = [](u64 limit, double bytes) {
    return static_cast<u64>(std::clamp(std::round(bytes), 0.0, static_cast<double>(limit)));
  };
  return {at_most(duplicate_bytes, shared),
          duplicate_bytes -
              at_most(duplicate_bytes, shared + apart + static_cast<double>(preallocated)),
          threshold == kUnlimited};
}

}  // namespace dragon::analyze
