#include "tools/diff/tree_lister.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/machine.h"
#include "base/short_digest.h"
#include "tools/diff/acl.h"

namespace dragon::diff {
namespace {

// Values shorter than a digest are sent as they are, so the two cannot be confused.
constexpr size_t kXattrDigestBytes = 32;

// Nullopt if the number has no name.
std::optional<std::string> name_of_id(u32 id, bool is_group) {
  // A group's record has all its members.
  std::vector<char> buffer(4 * kKiB);
  for (;; buffer.resize(2 * buffer.size())) {
    passwd user{};
    group members{};
    passwd* found_user = nullptr;
    group* found_group = nullptr;
    const int error = is_group
                          ? ::getgrgid_r(id, &members, buffer.data(), buffer.size(), &found_group)
                          : ::getpwuid_r(id, &user, buffer.data(), buffer.size(), &found_user);
    if (found_user != nullptr) return user.pw_name;
    if (found_group != nullptr) return members.gr_name;
    if (error != ERANGE) return {};
  }
}

}  // namespace

TreeLister::TreeLister(const Request& request, WalkThreads threads, FileFilter is_own_output)
    : request_(request), is_own_output_(std::move(is_own_output)) {
  root_entry_ = describe(examine_root(), ".");
  if (root_entry_->entry.type() != S_IFDIR) return;
  // From inside the root, so that --exclude means the same on both sides.
  walk_.emplace(Root(request.root, Root::Absolute::as_they_are),
                WalkSettings{.excludes = request.excludes,
                             .one_file_system = request.one_file_system,
                             .lists_nodes = true,
                             .wants_xattrs = request.wants_xattrs,
                             .threads = threads});
  walk_->add("./");
}

Node TreeLister::examine_root() const try {
  const std::string& path = request_.root;
  const WatchedCall call(path);
  const Descriptor root = Root().open(path, O_PATH);
  struct stat status {};
  if (::fstat(root.get(), &status) != 0) throw InputError::from_errno(errno);
  if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
    throw Error(path, "it is not a directory, a file or a block device");
  File file{.path = path,
            .operand_bytes = path.size(),
            .identity = identity_of(status),
            .may_have_holes = may_have_holes(status),
            .handle = handle_at(root.get(), "")};
  if (S_ISBLK(status.st_mode)) {
    file.kind = FileKind::block_device;
    file.identity.size = device_size(Root().open(path, O_RDONLY | O_NONBLOCK));
  }
  return {std::move(file), metadata_at(root.get(), "", status, request_.wants_xattrs)};
} catch (const InputError& error) {
  throw Error(request_.root, error.text());
}

std::optional<TreeLister::Listed> TreeLister::next() {
  if (root_entry_ || !walk_) return std::exchange(root_entry_, {});
  while (true) {
    const std::optional<Walk::NodeItem> item = walk_->next_node();
    if (!item && !walk_->start_second_pass()) return {};
    is_in_second_pass_ |= !item;
    if (!item) continue;

    const auto* const node = std::get_if<std::shared_ptr<const Node>>(&*item);
    Listed listed =
        node != nullptr ? describe(**node, (*node)->file.path) : describe(std::get<Failure>(*item));
    if (listed.file && is_own_output_ && is_own_output_(*listed.file, Root())) continue;
    if (is_in_second_pass_) {
      return Listed{{Entry::Kind::late, std::move(listed.entry.path),
                     node != nullptr ? "it arrived after its directory had been listed"
                                     : std::move(listed.entry.cause)}};
    }
    last_path_ = listed.entry.path;
    return listed;
  }
}

TreeLister::Listed TreeLister::describe(const Node& node, std::string path) {
  const auto& [file, metadata] = node;
  Listed listed{{.path = std::move(path),
                 .identity = file.identity,
                 .links = file.links,
                 .handle = file.handle,
                 .target = metadata.link_target,
                 .attributes = {metadata.mode, id_text(metadata.user, false),
                                id_text(metadata.group, true)}}};
  Entry& entry = listed.entry;
  if (entry.type() == S_IFBLK || entry.type() == S_IFCHR)
    entry.target =
        fmt::format("{}:{}", major(metadata.device_number), minor(metadata.device_number));

  Attributes& attributes = entry.attributes;
  for (const Xattr& xattr : metadata.xattrs) {
    if (std::optional<Xattr> acl = acl_in(xattr, std::bind_front(&TreeLister::id_text, this))) {
      if (!acl->value.empty()) attributes.acls.push_back(std::move(*acl));
    } else {
      attributes.xattrs.push_back({xattr.name, xattr.value.size() < kXattrDigestBytes
                                                   ? xattr.value
                                                   : blake3_of(xattr.value)});
    }
  }
  std::ranges::sort(attributes.xattrs, {}, &Xattr::name);
  std::ranges::sort(attributes.acls, {}, &Xattr::name);
  if (metadata.xattr_error != 0)
    attributes.error = InputError::from_errno(metadata.xattr_error).text();

  if (!entry.has_content()) return listed;
  listed.file = file;
  if (!entry.is_root()) {
    listed.file->path.replace(0, request_.root.ends_with('/') ? 2 : 1, request_.root);
    listed.file->operand_bytes = request_.root.size();
  }
  return listed;
}

// The walk gives a directory's path both when it cannot be examined and when it cannot be listed.
// In the second case the path has come before.
TreeLister::Listed TreeLister::describe(const Failure& failure) const {
  const bool is_listing = failure.path <= last_path_ && !failure.path.ends_with('/');
  return {{Entry::Kind::unreadable, failure.path + (is_listing ? "/" : ""), failure.error.text()}};
}

std::string TreeLister::id_text(u32 id, bool is_group) {
  if (!request_.wants_owner_names) return std::to_string(id);
  const auto [known, is_new] = id_texts_.try_emplace({id, is_group});
  if (is_new) known->second = name_of_id(id, is_group).value_or(std::to_string(id));
  return known->second;
}

// That takes CAP_SYS_ADMIN in the first user namespace, which is the one that maps every user.
bool sees_trusted_xattrs() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN)) != 0 &&
         first_line_of("/proc/self/uid_map").value_or("4294967295").ends_with("4294967295");
}

}  // namespace dragon::diff
