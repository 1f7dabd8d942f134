#include "tools/audit/file_patcher.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>

#include "base/io_watchdog.h"
#include "tools/audit/refusal.h"

namespace dragon::audit {
namespace {

constexpr const char* kInUse = "it is in use";
// Any write removes this attribute.
constexpr std::string_view kCapabilities = "security.capability";

void require_success(ssize_t result, const char* action) {
  if (result >= 0) return;
  const int error = errno;
  throw Refusal{std::string(action) + ": " + InputError::from_errno(error).text(), error};
}

struct stat full_status_of(const Descriptor& file) {
  struct stat status {};
  require_success(::fstat(file.get(), &status), "examining it");
  return status;
}

void set_xattr(const Descriptor& file, const Xattr& xattr) {
  require_success(
      ::fsetxattr(file.get(), xattr.name.c_str(), xattr.value.data(), xattr.value.size(), 0),
      "setting its extended attributes");
}

}  // namespace

FilePatcher::FilePatcher(File file) : file_(std::move(file)) {
  const WatchedCall call(file_.path);
  const size_t name_start = file_.path.rfind('/') + 1;
  const Descriptor parent =
      root_.open_directory(file_.path.substr(0, name_start), file_.operand_bytes, O_PATH);
  descriptor_ = Descriptor(::openat(parent.get(), &file_.path[name_start],
                                    O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  // Those mean that it is being executed, or that another process has a lease.
  if (!descriptor_ && (errno == ETXTBSY || errno == EWOULDBLOCK)) throw Refusal{kInUse};
  require_success(descriptor_.get(), "opening it for writing");
  take_lease();
  require_unchanged();
}

// The kernel announces another process's open() with a signal, and SIGURG is ignored by default.
// NFS and SMB refuse a lease whenever the server has given no delegation, so there it means
// nothing.
void FilePatcher::take_lease() {
  ::fcntl(descriptor_.get(), F_SETSIG, SIGURG);
  has_lease_ = ::fcntl(descriptor_.get(), F_SETLEASE, F_WRLCK) == 0;
  if (has_lease_ || errno != EAGAIN) return;
  struct statfs system {};
  ::fstatfs(descriptor_.get(), &system);
  const auto type = static_cast<u32>(system.f_type);
  if (type != NFS_SUPER_MAGIC && type != CIFS_SUPER_MAGIC && type != SMB2_SUPER_MAGIC)
    throw Refusal{kInUse};
}

Attributes FilePatcher::attributes() const {
  const struct stat status = full_status_of(descriptor_);
  Metadata metadata = metadata_at(descriptor_.get(), "", status, true);
  if (metadata.xattr_error != 0)
    throw Refusal{"reading its extended attributes: " +
                  InputError::from_errno(metadata.xattr_error).text()};
  return {status.st_mode,
          {status.st_atim.tv_sec, static_cast<u32>(status.st_atim.tv_nsec)},
          identity_of(status).modified,
          std::move(metadata.xattrs)};
}

void FilePatcher::require_restorable(const Attributes& attributes) {
  const WatchedCall call(file_.path);
  require_unchanged();
  set_times(attributes);
  for (const Xattr& xattr : attributes.xattrs) {
    if (xattr.name == kCapabilities) set_xattr(descriptor_, xattr);
  }
  note_own_change();
}

void FilePatcher::write(u64 offset, std::string bytes, u64 padded_to) {
  const WatchedCall call(file_.path);
  bytes.resize(divide_up<u64>(bytes.size(), padded_to) * padded_to);
  for (std::string_view rest = bytes; !rest.empty();) {
    require_unchanged();
    const ssize_t written =
        ::pwrite(descriptor_.get(), rest.data(), rest.size(), static_cast<off_t>(offset));
    const int error = errno;
    note_own_change();  // Even a write that fails can change the times.
    errno = error;
    require_success(written, "writing it");
    rest.remove_prefix(written);
    offset += written;
  }
}

// NFS sets the mtime when the data reaches the server, so the first fsync() comes before the times.
void FilePatcher::finish(u64 size, const Attributes& attributes) {
  const WatchedCall call(file_.path);
  require_unchanged();
  if (file_.identity.size != size) {
    require_success(::ftruncate(descriptor_.get(), static_cast<off_t>(size)), "setting its size");
    note_own_change();
  }
  require_success(::fsync(descriptor_.get()), "writing it");
  restore(attributes);
  require_success(::fsync(descriptor_.get()), "writing it");
}

void FilePatcher::give_up(const Attributes& attributes) noexcept try {
  const WatchedCall call(file_.path);
  if (identity_of(status_of(descriptor_)) == file_.identity) restore(attributes);
} catch (...) {
  // The record stays unfinished, so the next repair puts them back.
  return;
}

void FilePatcher::require_unchanged() const {
  if (has_lease_ && ::fcntl(descriptor_.get(), F_GETLEASE) != F_WRLCK) throw Refusal{kInUse};
  if (identity_of(status_of(descriptor_)) != file_.identity ||
      Opener(root_).examine_again(file_).identity != file_.identity)
    throw Refusal{"it is in use: it has just been changed or replaced"};
}

void FilePatcher::note_own_change() { file_.identity = identity_of(status_of(descriptor_)); }

// A write clears the set-user-ID and set-group-ID bits, and may remove extended attributes. Nothing
// else is set, so that a later chmod stands.
void FilePatcher::restore(const Attributes& attributes) {
  const Attributes present = this->attributes();
  if (const u32 lost = attributes.mode & ~present.mode & (S_ISUID | S_ISGID); lost != 0)
    require_success(::fchmod(descriptor_.get(), (present.mode | lost) & ALLPERMS),
                    "setting its mode");
  for (const Xattr& xattr : attributes.xattrs) {
    if (std::ranges::count(present.xattrs, xattr.name, &Xattr::name) == 0)
      set_xattr(descriptor_, xattr);
  }
  set_times(attributes);
}

void FilePatcher::set_times(const Attributes& attributes) {
  const std::array<timespec, 2> times{
      {{attributes.accessed.seconds, attributes.accessed.nanoseconds},
       {attributes.modified.seconds, attributes.modified.nanoseconds}}};
  require_success(::futimens(descriptor_.get(), times.data()), "setting its times");
}

}  // namespace dragon::audit
