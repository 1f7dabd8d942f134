#include "tools/dedup/sharing.h"

#include "base/parallel_for.h"
#include "tools/dedup/range_sharer.h"

namespace dragon::dedup {
namespace {

// Shares the matches of one file system. The threads work through a batch of ranges, and then this
// thread records their results.
class BatchSharer {
 public:
  BatchSharer(Context& context, size_t file_system, Releases& releases, State* state,
              Progress& progress)
      : context_(context),
        file_system_(file_system),
        releases_(releases),
        state_(state),
        progress_(progress) {}

  void add(const Match& match) {
    const File destination = context_.catalogue.file(match.destination);
    const File source = context_.catalogue.file(match.source);
    for (u64 at = match.range.begin; at < match.range.end && is_wanted(match);) {
      const u64 end = std::min(match.range.end, at + kCallBytesMax);
      batch_.push_back({match.part({at, end}), destination, source});
      batch_bytes_ += end - std::exchange(at, end);
      if (batch_.size() >= kBatchRangesMax || batch_bytes_ >= kBatchBytesMax) flush();
    }
  }

  void flush() {
    if (batch_.empty()) return;
    if (!threads_) threads_.emplace(context_.threads_for(batch_.front().source), "sharing");
    threads_->run(batch_.size(), [&](size_t i) { sharer_.share(batch_[i]); });
    for (const Sharing& sharing : batch_) record(sharing);
    batch_.clear();
    progress_.bytes_done += std::exchange(batch_bytes_, 0);
    context_.hooks.on_tick(Phase::sharing, progress_);
  }

  bool has_lost_source() const { return has_lost_source_; }

 private:
  static constexpr size_t kBatchRangesMax = 1024;
  static constexpr u64 kBatchBytesMax = 512 * kMiB;

  bool is_wanted(const Match& match) {
    if (!context_.catalogue.is_candidate(match.destination) ||
        context_.database.query("SELECT 1 FROM refusals WHERE file = ?", match.destination).next())
      return false;
    const bool has_source = context_.catalogue.is_candidate(match.source);
    has_lost_source_ |= !has_source;
    return has_source;
  }

  void record(const Sharing& sharing) {
    const Match& match = sharing.match;
    releases_.add(file_system_, match, sharing.released);
    if (std::exchange(last_destination_, match.destination) != match.destination)
      ++progress_.files_done;
    switch (sharing.end) {
      case Sharing::End::done:
        return;
      case Sharing::End::source_failed:
        has_lost_source_ = true;
        return context_.fail(match.source, sharing.error);
      case Sharing::End::destination_failed:
        return context_.fail(match.destination, sharing.error);
      case Sharing::End::refused:
        if (sharing.error.error_number != EOPNOTSUPP && sharing.error.error_number != ENOTTY)
          return note_refusal(match, sharing.error.text());
        return give_up();
      case Sharing::End::differs:
        if (state_ != nullptr) state_->forget(sharing.source);
        if (state_ != nullptr) state_->forget(sharing.destination);
        return note_refusal(match,
                            "their digests are equal and their bytes are not; one may be damaged");
      case Sharing::End::no_effect:
        return note_refusal(match, "the kernel reported success, and shared nothing");
    }
  }

  // A file system such as an overlay can seem able to share, until it is asked to.
  void give_up() {
    context_.database.run("DELETE FROM candidates WHERE file_system = ?", file_system_);
    if (context_.database.rows_changed() != 0)
      context_.skip_file_system(file_system_, kCannotShare);
  }

  void note_refusal(const Match& match, const std::string& cause) {
    context_.database.run("INSERT OR IGNORE INTO refusals VALUES (?, ?, ?)", match.destination,
                          match.source, cause);
  }

  Context& context_;
  size_t file_system_;
  Releases& releases_;
  State* state_;
  Progress& progress_;
  RangeSharer sharer_{*context_.storage, context_.file_system(file_system_)};
  std::optional<ParallelFor> threads_;
  std::vector<Sharing> batch_;
  u64 batch_bytes_ = 0;
  FileNumber last_destination_ = 0;
  bool has_lost_source_ = false;
};

// The kernel does not say which file is the cause. It is taken to be the source if several files
// were refused it and none took it, and those then get another. Returns whether any will.
bool report_refusals(Context& context, bool is_last_plan) {
  const auto report = [&](FileNumber file, FileNumber other, const std::string& cause) {
    context.fail(file, "not shared with " + context.catalogue.file(other).path + ": " + cause);
  };
  bool has_lost_source = false;
  for (Database::Rows row = context.database.query(
           "SELECT source, min(file), cause FROM refusals WHERE NOT ? AND source NOT IN "
           "(SELECT source FROM releases) GROUP BY source HAVING count(*) > 1",
           is_last_plan);
       row.next(); has_lost_source = true)
    report(row.number(0), row.number(1), row.bytes(2));
  for (Database::Rows row = context.database.query("SELECT * FROM refusals"); row.next();) {
    if (context.catalogue.is_candidate(row.number(1)) || !has_lost_source)
      report(row.number(0), row.number(1), row.bytes(2));
  }
  return has_lost_source;
}

}  // namespace

bool share_matches(Context& context, Plan& plan, Releases& releases, State* state,
                   bool is_last_plan) {
  context.database.execute(
      "CREATE TABLE refusals (file INTEGER PRIMARY KEY, source INTEGER, cause BLOB)");
  Progress progress{.bytes_total = plan.match_bytes(), .total_is_final = true};
  bool has_lost_source = false;
  for (size_t index = 0; index < context.file_systems.all().size(); ++index) {
    BatchSharer sharer(context, index, releases, state, progress);
    plan.for_each_match(index, std::bind_front(&BatchSharer::add, &sharer));
    sharer.flush();
    has_lost_source |= sharer.has_lost_source();
  }
  has_lost_source |= report_refusals(context, is_last_plan);
  context.database.execute("DROP TABLE refusals");
  return has_lost_source && !is_last_plan;
}

}  // namespace dragon::dedup
