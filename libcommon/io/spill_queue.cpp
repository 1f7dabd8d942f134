#include "io/spill_queue.h"

#include <sys/statvfs.h>

#include <atomic>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace dragon {
namespace {

std::atomic<u64> bytes_in_queue_files = 0;

// True if the file has not been created yet.
bool has_free_bytes(const Descriptor& file, u64 bytes) {
  struct statvfs system {};
  return ::fstatvfs(file.get(), &system) != 0 || u64{system.f_bavail} * system.f_frsize >= bytes;
}

}  // namespace

QueueFile::~QueueFile() { bytes_in_queue_files -= file_.size(); }

std::optional<ByteRange> QueueFile::append(const std::string& bytes) try {
  const u64 total = bytes_in_queue_files + bytes.size();
  if (total > limits::kQueueSpillBytesMax || !has_free_bytes(file_.descriptor(), total)) return {};
  file_.append(as_bytes(bytes));
  bytes_in_queue_files += bytes.size();
  return ByteRange{file_.size() - bytes.size(), file_.size()};
} catch (const SystemError&) {
  return {};
}

std::string QueueFile::take(ByteRange place) {
  std::string bytes(place.end - place.begin, '\0');
  file_.read(place.begin, {reinterpret_cast<u8*>(bytes.data()), bytes.size()});
  if (place.end == file_.size()) {
    file_.truncate(0);
    bytes_in_queue_files -= place.end;
  }
  return bytes;
}

}  // namespace dragon
