#include "tools/dedup/mapping.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/io_watchdog.h"
#include "base/parallel_for.h"
#include "base/short_digest.h"
#include "io/holes.h"
#include "protocol/codec.h"

namespace dragon::dedup {
namespace {

struct Mapping {
  FileNumber number;
  File file;
  std::vector<DiskExtent> extents{};
  std::string obstacle{};
  std::optional<InputError> error{};
};

// The kernel would refuse each of these as a destination, apart from a NOCOW file beside another.
// But sharing makes the next write to such a file a copy, which its owner has asked to avoid.
std::string obstacle_to_sharing(const Descriptor& file) {
  if (int flags = 0; ::ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0) {
    if ((flags & FS_IMMUTABLE_FL) != 0) return "it is immutable";
    if ((flags & FS_NOCOW_FL) != 0) return "it has the NOCOW attribute";
  }
  if (struct statvfs mount{};
      ::fstatvfs(file.get(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0)
    return "it is on a read-only mount";
  const bool is_forbidden = ::geteuid() != 0 && status_of(file).st_uid != ::geteuid() &&
                            ::faccessat(file.get(), "", W_OK, AT_EMPTY_PATH | AT_EACCESS) != 0 &&
                            errno == EACCES;
  return is_forbidden ? "you neither own it nor may write it" : "";
}

// For a dry run on a file system that cannot share. It may have no extent maps, or positions that
// mean nothing.
std::vector<DiskExtent> extents_without_positions(const Descriptor& file, u64 size,
                                                  u64 block_bytes) {
  auto extents = extents_of(file, {0, size}, Flush::first);
  if (!extents) {
    extents.emplace();
    Holes holes(file.get(), size);
    for (u64 at = 0; at < size;) {
      const Holes::Run run = holes.run_at(at);
      const u64 end = divide_up(std::min(run.end, size), block_bytes) * block_bytes;
      if (!run.is_hole) extents->push_back({{at, end}});
      at = end;
    }
  }
  for (DiskExtent& extent : *extents)
    extent.flags = (extent.flags & ~u32{FIEMAP_EXTENT_SHARED}) | FIEMAP_EXTENT_UNKNOWN;
  return *extents;
}

void map_file(Mapping& mapping, const FileSystem& file_system, Storage& storage) try {
  const File& file = mapping.file;
  const Device::ReadSlot slot(storage.device_of(file));
  const WatchedCall call(file.path);
  const Descriptor descriptor = Opener(storage.root()).open(file);
  require_as_listed(descriptor, file);
  if (!file_system.can_share) {
    mapping.extents =
        extents_without_positions(descriptor, file.identity.size, file_system.block_bytes);
    return;
  }
  mapping.obstacle = obstacle_to_sharing(descriptor);
  // This includes what is preallocated past the end, which can keep a Btrfs extent from being
  // freed.
  mapping.extents = required_extents_of(descriptor, {0, FIEMAP_MAX_OFFSET}, Flush::first);
} catch (const InputError& error) {
  mapping.error = error;
}

// Equal for two files only if they have all their data in the same blocks.
std::string layout_of(FileNumber number, u64 size, const std::vector<DiskExtent>& written) {
  if (!std::ranges::all_of(written, &DiskExtent::is_shared)) return std::to_string(number);
  protocol::Writer out;
  out.put(size);
  for (const DiskExtent& extent : written) {
    for (const u64 value : {extent.range.begin, extent.range.end, extent.position}) out.put(value);
  }
  return blake3_of(as_text(out.bytes()));
}

void record(Context& context, const Mapping& mapping, size_t file_system) {
  if (mapping.error) return context.fail(mapping.number, *mapping.error);
  const u64 size = mapping.file.identity.size;
  const std::vector<DiskExtent> written =
      written_parts(mapping.extents, {0, context.in_blocks(size, file_system)});
  if (written.empty()) context.catalogue.drop_candidate(mapping.number);
  context.catalogue.add_extents(mapping.number, mapping.extents);
  context.database.run("UPDATE candidates SET layout = ?, obstacle = ? WHERE file = ?",
                       layout_of(mapping.number, size, written), mapping.obstacle, mapping.number);
}

std::vector<Mapping> next_batch(Context& context, size_t file_system, FileNumber after) {
  std::vector<Mapping> batch;
  for (Database::Rows row =
           context.database.query("SELECT file, encoded FROM candidates JOIN files USING (file) "
                                  "WHERE file > ? AND file_system = ? ORDER BY file LIMIT 256",
                                  after, file_system);
       row.next();) {
    batch.push_back({row.number(0), decode_file(row.bytes(1))});
  }
  return batch;
}

}  // namespace

void map_candidates(Context& context) {
  Progress progress;
  for (size_t index = 0; index < context.file_systems.all().size(); ++index) {
    std::vector<Mapping> batch = next_batch(context, index, 0);
    if (batch.empty()) continue;
    ParallelFor threads(context.threads_for(batch.front().file), "mapping");
    for (; !batch.empty(); batch = next_batch(context, index, batch.back().number)) {
      threads.run(batch.size(), [&](size_t i) {
        map_file(batch[i], context.file_system(index), *context.storage);
      });
      for (const Mapping& mapping : batch) {
        record(context, mapping, index);
        ++progress.files_done;
        progress.bytes_done += mapping.file.identity.size;
      }
      context.show_progress(Phase::mapping, progress);
    }
  }
}

void require_as_listed(const Descriptor& descriptor, const File& listed) {
  if (identity_of(status_of(descriptor)) != listed.identity)
    throw InputError{InputError::Kind::changed};
}

}  // namespace dragon::dedup
