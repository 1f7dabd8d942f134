#include "formats/manifest/merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/checksum.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/manifest/listing_writer.h"
#include "formats/manifest/manifest_reader.h"

namespace dragon {
namespace {

// Infers N of --shard I/N. The CRCs of one shard's paths differ by multiples of N, so N is the GCD
// of the differences.
struct ShardCount {
  // The chance that `count` is a multiple of N, and not N, halves with each difference.
  bool is_certain() const { return differences >= 64; }

  void note(u32 one, u32 other) {
    if (one == other) return;
    count = std::gcd(count, std::max(one, other) - std::min(one, other));
    ++differences;
  }

  u32 count = 0;
  u64 differences = 0;
};

// One input, positioned at its current file or chunk record.
class Shard {
 public:
  Shard(const std::string& name, bool null_terminated, const Cancellation& cancellation)
      : reader_(name, null_terminated, cancellation), is_raw_(null_terminated) {}

  // False at the end.
  bool advance() {
    while (std::optional<ManifestReader::Item> item = reader_.next()) {
      if (const auto* bad_line = std::get_if<ManifestReader::BadLine>(&*item))
        refuse(bad_line->text);
      if (reader_.is_foreign()) refuse("this format cannot be merged");
      if (reader_.was_unterminated()) refuse("the line has no end, so it may have been cut short");
      if (std::visit([&](auto& record) { return take(record); }, std::get<Record>(*item)))
        return true;
    }
    return false;
  }

  // The merge key. Paths are sorted within each operand, so a smaller path starts the next one.
  auto place() const { return std::tie(order_restarts_, path_); }
  const std::string& path() const { return path_; }
  u64 order_restarts() const { return order_restarts_; }
  const std::string& last_restart() const { return last_restart_; }
  // The format, the algorithms and the chunking. Empty if there has been no line.
  const std::string& kind() const { return kind_; }
  const std::optional<std::string>& heading() const { return heading_; }
  // Set if the current record ends a file in a listing.
  std::optional<bool> is_file_ok() const { return is_file_ok_; }
  const ManifestReader& reader() const { return reader_; }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw StreamError(reader_.place(), cause);
  }

 private:
  bool take(const ListingStart& /*start*/) {
    heading_ = reader_.line();
    note_kind(reader_.line());
    return false;
  }
  static bool take(const ListingEnd& /*end*/) { return false; }
  bool take(ChunkLine& chunk) { return move_to(chunk.path, {}); }
  bool take(ListedFile& file) { return move_to(file.path, file.is_ok); }

  // With several algorithms a file has several lines. Only its first is checked for its kind.
  bool take(FileLine& line) {
    if (line.path != path_) {
      std::string kind = reader_.line().starts_with('{')           ? "jsonl"
                         : parse_gnu_line(reader_.line(), is_raw_) ? "gnu"
                                                                   : "bsd";
      for (const ListedDigest& listed : line.digests)
        kind += fmt::format(" {} {}", listed.name, listed.digest.size);
      note_kind(kind);
    }
    return move_to(line.path, {});
  }

  void note_kind(const std::string& kind) {
    if (kind_.empty()) kind_ = kind;
    if (kind != kind_) refuse("the format or the algorithm changes here");
  }

  bool move_to(std::string& path, std::optional<bool> is_file_ok) {
    if (path < path_) {
      ++order_restarts_;
      last_restart_ = reader_.place();
    }
    path_ = std::move(path);
    is_file_ok_ = is_file_ok;
    return true;
  }

  ManifestReader reader_;
  bool is_raw_;
  std::string kind_;
  std::optional<std::string> heading_;
  std::string path_;
  std::optional<bool> is_file_ok_;
  u64 order_restarts_ = 0;
  std::string last_restart_;
};

class Merger {
 public:
  Merger(const MergeSettings& settings, Output& output, Log& log)
      : style_{.null_terminated = settings.null_terminated, .terminal = output.is_terminal()},
        output_(output),
        log_(log) {
    for (const std::string& name : settings.manifests) {
      Shard& shard = shards_.emplace_back(name, settings.null_terminated, cancellation_);
      if (shard.advance()) waiting_.push_back(&shard);
      if (shard.kind().empty()) continue;
      if (reference_ == nullptr) reference_ = &shard;
      if (shard.kind() != reference_->kind())
        shard.refuse("its format or algorithm is not that of " + reference_->reader().name());
    }
  }

  u64 run() {
    if (reference_ == nullptr) return 0;
    const std::optional<std::string>& heading = reference_->heading();
    // Even a listing of no files has a header, so a shard without one was never written.
    for (const Shard& shard : shards_) {
      if (heading && !shard.heading()) throw StreamError(shard.reader().name(), "it is empty");
    }
    if (heading) write(*heading);
    merge();
    if (shard_count_.is_certain()) require_all_shards(shard_count_.count);
    if (heading) {
      style_.format = heading->starts_with('{') ? Format::jsonl : Format::gnu;
      output_.write(listing_end(style_, files_));
    }
    return failures_;
  }

 private:
  // Paths are assigned to shards pseudo-randomly, so with many paths no shard is empty or ends long
  // before the others. Listings skip these two tests: their last line shows that they are whole.
  void require_all_shards(u64 count) const {
    if (count > shards_.size()) {
      throw UsageError("--merge", fmt::format("the run had {} shards, and these are only {}", count,
                                              shards_.size()));
    }
    if (reference_->heading()) return;

    constexpr double kChanceMax = 1e-9;
    const auto all = static_cast<double>(count);
    const double empty = all - static_cast<double>(ends_.size());
    const double log_chance =
        empty * std::log(all) + static_cast<double>(paths_) * std::log(1 - empty / all);
    if (empty > 0 && log_chance < std::log(kChanceMax)) {
      const auto shard = std::ranges::find(shards_, "", &Shard::kind);
      throw StreamError(shard->reader().name(),
                        fmt::format("it is empty, though the other shards have {} files, so its "
                                    "job cannot have finished",
                                    paths_));
    }
    // Far above what random paths need: the CRCs of numbered names in one directory are correlated.
    constexpr u64 kPathsAfterEndMax = 256;
    const auto& [first, paths_then] = ends_.front();
    if (count == shards_.size() && paths_ - paths_then > kPathsAfterEndMax * count) {
      throw StreamError(first->reader().name(),
                        fmt::format("it ends {} files before the other shards do, so its job "
                                    "cannot have finished",
                                    paths_ - paths_then));
    }
  }

  void merge() {
    const auto is_later = [](const Shard* a, const Shard* b) { return a->place() > b->place(); };
    std::ranges::make_heap(waiting_, is_later);
    while (!waiting_.empty()) {
      std::ranges::pop_heap(waiting_, is_later);
      Shard& shard = *waiting_.back();
      if (waiting_.size() > 1 && waiting_.front()->place() == shard.place())
        shard.refuse(shard.path() + " is in " + waiting_.front()->reader().place() + " too");
      copy_record(shard);
      const u32 crc = checksum(as_bytes(shard.path()));
      if (shard.advance()) {
        const u32 next_crc = checksum(as_bytes(shard.path()));
        shard_count_.note(crc, next_crc);
        paths_ += next_crc != crc ? 1 : 0;
        std::ranges::push_heap(waiting_, is_later);
        continue;
      }
      waiting_.pop_back();
      const Shard* const ended = ends_.empty() ? nullptr : ends_.back().first;
      if (ended != nullptr && ended->order_restarts() != shard.order_restarts()) {
        throw StreamError(
            shard.last_restart(),
            "the paths start again here, and not in " + ended->reader().name() +
                ", so their order cannot be told; give dragon-split its operands sorted");
      }
      ends_.emplace_back(&shard, ++paths_);
    }
  }

  void copy_record(const Shard& shard) {
    write(shard.reader().line());
    if (shard.is_file_ok()) ++files_;
    if (shard.is_file_ok() != false) return;
    ++failures_;
    log_.message(shard.path(), "it could not be read when the listing was made");
  }

  void write(const std::string& line) {
    output_.write((style_.terminal ? escape_controls(line) : line) + style_.line_end());
  }

  Style style_;
  Output& output_;
  Log& log_;
  Cancellation cancellation_;
  std::deque<Shard> shards_;
  std::vector<Shard*> waiting_;
  const Shard* reference_ = nullptr;
  ShardCount shard_count_;
  u64 paths_ = 0;  // Merged so far.
  // The shards that have ended, each with the value of `paths_` then.
  std::vector<std::pair<const Shard*, u64>> ends_;
  u64 files_ = 0;
  u64 failures_ = 0;
};

}  // namespace

u64 merge_manifests(const MergeSettings& settings, Output& output, Log& log) {
  return Merger(settings, output, log).run();
}

}  // namespace dragon
