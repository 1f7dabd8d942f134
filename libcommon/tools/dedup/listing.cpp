#include "tools/dedup/listing.h"

#include <fmt/core.h>

namespace dragon::dedup {
namespace {

constexpr const char* kChooseCandidates = R"(
  INSERT INTO candidates (file, file_system, size)
  SELECT file, file_system, size FROM files JOIN devices USING (device)
  WHERE size != 0 AND (? OR (file_system, size) IN (
    SELECT file_system, size FROM files JOIN devices USING (device)
    GROUP BY file_system, size HAVING count(*) > 1)))";

class Lister {
 public:
  explicit Lister(Context& context) : context_(context) {}

  void add(const File& file) {
    if (file.kind != FileKind::regular)
      return context_.report_failure(file.path, "it is not a regular file");
    if (is_skipped(file) || file.identity.size < context_.settings.gain_bytes_min ||
        !context_.catalogue.add_file(file))
      return;
    ++progress_.files_done;
    progress_.bytes_done += file.identity.size;
    context_.show_progress(Phase::listing, progress_);
  }

  // Nothing is known of a device none of whose files could be opened.
  void finish() {
    for (Database::Rows row = context_.database.query(
             "SELECT encoded FROM files WHERE device NOT IN (SELECT device FROM devices)");
         row.next();) {
      const File file = decode_file(row.bytes(0));
      if (const auto error = errors_.find(file.identity.device); error != errors_.end())
        context_.report_failure(file.path, error->second.text());
    }
    context_.report.files = progress_.files_done;
    context_.database.run(kChooseCandidates, context_.settings.chunk_bytes);
  }

 private:
  bool is_skipped(const File& file) try {
    const u64 device = file.identity.device;
    if (const auto known = is_device_skipped_.find(device); known != is_device_skipped_.end())
      return known->second;
    const size_t index = context_.file_systems.index_of(file, opener_);
    errors_.erase(device);
    if (index == is_file_system_skipped_.size()) is_file_system_skipped_.push_back(!admit(index));
    if (!is_file_system_skipped_[index])
      context_.database.run("INSERT INTO devices VALUES (?, ?)", device, index);
    return is_device_skipped_[device] = is_file_system_skipped_[index];
  } catch (const InputError& error) {
    if (!error.is_absence()) errors_[file.identity.device] = error;
    return false;
  }

  bool admit(size_t index) {
    const FileSystem& file_system = context_.file_system(index);
    if (!file_system.can_share && context_.settings.is_dry_run) {
      context_.report.assumed_file_systems.push_back(file_system.name);
    } else if (!file_system.can_share) {
      context_.skip_file_system(index, kCannotShare);
      return false;
    } else if (context_.settings.chunk_bytes % file_system.block_bytes != 0) {
      context_.skip_file_system(index, fmt::format("--chunks must be a multiple of its {} blocks",
                                                   format_size(file_system.block_bytes)));
      return false;
    }
    context_.report.is_lower_bound |= file_system.frees_only_whole_extents;
    return true;
  }

  Context& context_;
  Opener opener_{context_.storage->root()};
  std::vector<bool> is_file_system_skipped_;
  std::map<u64, bool> is_device_skipped_;
  std::map<u64, InputError> errors_;  // By device.
  Progress progress_;
};

}  // namespace

void list_candidates(Context& context, const FileFilter& is_own_file) {
  Lister lister(context);
  SplitSettings split = context.settings.split;
  split.walk.wants_all_handles = true;
  split.walk.threads = context.settings.workers.walk_threads();
  // The files go no further than this, so the source gives only failures.
  split.skip = [&](const File& file, const Root& root) {
    if (!is_own_file(file, root)) lister.add(file);
    return true;
  };
  FileSource source(std::move(split));
  while (const std::optional<WorkBlock> block = source.next()) {
    for (const Entry& entry : block->entries) {
      const auto& failure = std::get<Failure>(entry);
      context.report_failure(failure.path, failure.error.text());
    }
  }
  lister.finish();
}

}  // namespace dragon::dedup
