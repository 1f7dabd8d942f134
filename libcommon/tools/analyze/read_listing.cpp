#include <fmt/core.h>

#include <filesystem>

#include "base/checksum.h"
#include "base/error.h"
#include "base/timeouts.h"
#include "formats/manifest/manifest_reader.h"
#include "tools/analyze/analysis.h"

namespace dragon::analyze {

class Analysis::ListingReader {
 public:
  ListingReader(Analysis& analysis, bool null_terminated)
      : analysis_(analysis), reader_("-", null_terminated, cancellation_) {}

  void run() {
    constexpr u64 kLinesBetweenClockChecks = 1024;
    Clock::time_point next_tick = Clock::now() + kTick;
    for (u64 lines = 1; const std::optional<ManifestReader::Item> item = reader_.next(); ++lines) {
      if (const auto* bad_line = std::get_if<ManifestReader::BadLine>(&*item))
        refuse(bad_line->is_damage && has_begun() ? bad_line->text : not_a_listing(*bad_line));
      std::visit([&](const auto& record) { take(record); }, std::get<Record>(*item));
      if (lines % kLinesBetweenClockChecks != 0 || Clock::now() < next_tick) continue;
      analysis_.hooks_.on_tick(progress_);
      next_tick = Clock::now() + kTick;
    }
    if (!has_begun()) throw StreamError(reader_.name(), "it holds no chunk listing; " + kRemedy);
    analysis_.hooks_.on_tick(progress_);
  }

 private:
  static inline const std::string kRemedy = "give a PATH, or pipe dragon-hash --chunks into it";

  static std::string not_a_listing(const ManifestReader::BadLine& bad_line) {
    return bad_line.text.find("listing") != std::string::npos
               ? bad_line.text
               : "this is no line of a chunk listing; " + kRemedy;
  }

  bool has_begun() const { return !analysis_.estimators_.empty(); }
  DedupEstimator& estimator() { return analysis_.estimators_.front(); }
  [[noreturn]] void refuse(const std::string& cause) const {
    throw StreamError(reader_.place(), cause);
  }

  void take(const FileLine& /*line*/) const {
    refuse("this is the digest of a whole file; " + kRemedy);
  }

  void take(const ListingStart& start) {
    const DigestSpec& spec = start.spec;
    if (spec.info().digest_bytes < sizeof(u64))
      refuse(fmt::format("{} is too short to tell chunks apart; use xxh128", name_of(spec)));
    if (!has_begun()) analysis_.begin({spec});
    if (const DigestSpec& first = estimator().spec(); spec != first) {
      refuse(fmt::format("this listing is of {} {}, and the first of {} {}", name_of(spec),
                         chunking_of(spec), name_of(first), chunking_of(first)));
    }
  }

  void take(const ChunkLine& chunk) {
    const auto length = static_cast<u32>(chunk.length);
    estimator().add(Key::of(chunk.digest.bytes()), length, length);
    progress_.bytes_done += length;
    content_checksum_ = checksum(chunk.digest.bytes(), content_checksum_);
  }

  // Only a file with several links has a link id.
  static std::string name_of_inode(const ListedFile& file) {
    return file.link_id.empty() ? std::filesystem::path(file.path).lexically_normal().native()
                                : file.link_id;
  }

  // A link id is a device and an inode number, which different files can share. A listing has no
  // file handles, so the content has to tell them apart.
  void take(const ListedFile& file) {
    const u32 content = std::exchange(content_checksum_, 0);
    Totals& totals = analysis_.totals_;
    ++progress_.files_done;
    if (!file.is_ok) {
      analysis_.log_.message(file.path, "it could not be read when the listing was made");
      ++totals.failures;
      estimator().drop_file();
    } else if (file.size < analysis_.settings_.file_bytes_min) {
      ++totals.small_files;
      estimator().drop_file();
    } else if (!links_.is_new(fmt::format("{} {} {}", name_of_inode(file), file.size, content))) {
      ++totals.links;
      totals.link_bytes += file.size;
      estimator().drop_file();
    } else {
      ++totals.files;
      estimator().keep_file(file.path);
    }
  }

  // The next listing may be from another machine, where the same link ids mean other files.
  void take(const ListingEnd& /*end*/) { links_.forget_all(); }

  Analysis& analysis_;
  Cancellation cancellation_;
  ManifestReader reader_;
  SeenFiles links_;
  u32 content_checksum_ = 0;  // Over the digests of the current file's chunks.
  Progress progress_;
};

void Analysis::read_listing(bool null_terminated) { ListingReader(*this, null_terminated).run(); }

}  // namespace dragon::analyze
