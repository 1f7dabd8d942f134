#include "io/walk.h"

#include "base/error.h"
#include "base/machine.h"
#include "io/device_detection.h"
#include "io/walk_codec.h"

namespace dragon {
namespace {

constexpr size_t kRunOperandsMax = 256;
// Once there are background walks, this many operands are kept ahead, so that each has work. From a
// pipe fewer are taken, since nothing is hashed while the walk waits for them.
constexpr u64 kOperandsAhead = 16384;
constexpr u64 kPipedOperandsAhead = 1024;
// To find the operands on other devices, this many are taken before the first file is listed.
constexpr u64 kFirstOperands = 1024;
// On slow storage the search goes on, with this many operands for each file that is listed.
constexpr size_t kFarOperandsPerItem = 256;
// More calls than this only wait in a spinning disk's queue.
constexpr size_t kThreadsPerSpindle = 16;
constexpr size_t kBackgroundAheadBytesMax = 512 * kKiB;

// A shard fails if a file has moved, which takes one cursor that has seen every directory.
WalkSettings with_lists_ahead_checked(WalkSettings settings) {
  settings.lists_ahead &= settings.shard_count == 1;
  return settings;
}

}  // namespace

// The background walks together may use an eighth of the process's descriptors.
Walk::Walk(const Root& root, WalkSettings settings)
    : cursor_(root, with_lists_ahead_checked(std::move(settings)),
              [this](const walk::MountBeneath& beneath) { return hand_over(beneath); }),
      background_threads_left_(std::min<size_t>(affordable_io_threads(raise_descriptor_limit() / 8),
                                                limits::kIoThreadsMax)) {}

void Walk::add(std::string operand) {
  far_operands_wanted_ -= far_operands_wanted_ != 0 ? 1 : 0;
  const Lister lister = lister_for(operand);
  if (lister != run_lister_ || run_.size() == kRunOperandsMax) end_run();
  run_lister_ = lister;
  if (!lister) return enqueue(std::move(operand));
  run_.emplace_back(std::move(operand));
  ++operands_ahead_;
}

void Walk::add_listed(Item item) {
  end_run();
  enqueue(std::visit([](auto& kind) { return walk::Output(std::move(kind)); }, item));
}

bool Walk::wants_operands(bool are_at_hand) const {
  if (backgrounds_.empty() ? waiting_.empty() && cursor_.wants_operands()
                           : operands_ahead_ < (are_at_hand ? kOperandsAhead : kPipedOperandsAhead))
    return true;
  const bool looks_far =
      operands_added_ < kFirstOperands ||
      (far_operands_wanted_ != 0 && (!backgrounds_.empty() || cursor_.is_storage_slow()));
  return are_at_hand && looks_far && cursor_.caller().settings().lists_ahead &&
         !cursor_.caller().mounts().empty() && !waiting_.is_full() &&
         (!run_lister_ || backgrounds_[*run_lister_].walk->has_room());
}

std::optional<Walk::Item> Walk::next() {
  std::optional<walk::Output> found = next_found();
  if (!found) return {};
  if (auto* file = std::get_if<File>(&*found)) return std::move(*file);
  return std::get<Failure>(std::move(*found));
}

std::optional<Walk::NodeItem> Walk::next_node() {
  std::optional<walk::Output> found = next_found();
  if (!found) return {};
  if (auto* node = std::get_if<walk::FoundNode>(&*found)) return std::move(node->node);
  return std::get<Failure>(std::move(*found));
}

// The next output that is not a marker.
std::optional<walk::Output> Walk::next_found() {
  far_operands_wanted_ = kFarOperandsPerItem;
  end_run();
  while (std::optional<walk::Output> output = next_output()) {
    if (const auto* run = std::get_if<walk::BackgroundRun>(&*output)) {
      current_ = run->walk;
      backgrounds_.at(run->walk).was_reached = true;
    } else if (const auto* end = std::get_if<walk::EndOfRun>(&*output)) {
      if (backgrounds_.at(current_.value()).takes_operands) operands_ahead_ -= end->inputs;
      current_.reset();
    } else {
      return output;
    }
  }
  return {};
}

std::optional<walk::Output> Walk::next_output() {
  if (current_) return backgrounds_[*current_].walk->next();
  while (true) {
    for (; !waiting_.empty() && cursor_.wants_operands(); --operands_ahead_)
      cursor_.add(waiting_.pop());
    if (std::optional<walk::Output> output = cursor_.next()) return output;
    if (waiting_.empty()) return {};
  }
}

void Walk::cancel() {
  cursor_.cancel();
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  for (const Background& background : backgrounds_) background.walk->cancel();
}

bool Walk::start_second_pass() {
  if (cursor_.is_in_second_pass()) return false;
  cursor_.start_second_pass();
  for (size_t i = 0; i < backgrounds_.size(); ++i) {
    if (!backgrounds_[i].was_reached) continue;
    backgrounds_[i].walk->start_second_pass();
    enqueue(walk::BackgroundRun{i});
  }
  return true;
}

bool Walk::is_on_one_device() const {
  return operands_added_ <= 1 && listers_.empty() && !cursor_.caller().settings().follow_links;
}

// The mount table is not read for a single operand that is a file.
Walk::Lister Walk::lister_for(const std::string& operand) {
  if (++operands_added_ == 1) first_operand_ = operand;
  if (operands_added_ == 1 || !cursor_.caller().settings().lists_ahead) return {};
  const StorageMounts& mounts = cursor_.caller().mounts();
  if (const Mount* first = operands_added_ == 2 ? mounts.containing(first_operand_) : nullptr)
    listers_.emplace(detect_device(first->device, first).key, std::nullopt);

  const Mount* const mount = mounts.containing(operand);
  if (mount == nullptr) return {};
  const auto [entry, is_new] = operand_listers_.try_emplace(mount);
  if (!is_new) return entry->second;
  const DeviceInfo device = detect_device(mount->device, mount);
  const auto known = listers_.find(device.key);
  const Lister lister = known != listers_.end() ? known->second : start_background(device, true);
  return entry->second = lister && backgrounds_[*lister].takes_operands ? lister : std::nullopt;
}

Walk::Lister Walk::hand_over(const walk::MountBeneath& beneath) {
  const DeviceInfo device = detect_device(beneath.mount->device, beneath.mount);
  if (listers_.contains(device.key)) return {};
  const Lister lister = start_background(device, false);
  if (lister) backgrounds_[*lister].walk->add_run({beneath.subtree});
  return lister;
}

// Each takes at most an eighth of the threads that are left, so that some remain for the last of
// many devices. Without a thread, the cursor lists the device in its turn.
Walk::Lister Walk::start_background(const DeviceInfo& device, bool takes_operands) try {
  Lister& lister = listers_[device.key];
  if (background_threads_left_ < 2) return {};
  WalkSettings settings = cursor_.caller().settings();
  settings.lists_ahead = false;
  settings.ahead_bytes_max = kBackgroundAheadBytesMax;
  settings.threads.max = static_cast<unsigned>(
      std::min<size_t>({settings.threads.max, std::max<size_t>(background_threads_left_ / 8, 2),
                        device.spindles != 0 ? device.spindles * kThreadsPerSpindle : kUnlimited}));
  background_threads_left_ -= std::max(settings.threads.max, 2U);

  auto walk = std::make_unique<walk::BackgroundWalk>(cursor_.caller().root(), std::move(settings));
  const std::lock_guard lock(mutex_);
  if (is_cancelled_) throw Cancellation::Cancelled();
  backgrounds_.push_back({std::move(walk), takes_operands});
  return lister = backgrounds_.size() - 1;
} catch (const SystemError&) {
  return {};
}

void Walk::end_run() {
  if (run_.empty()) return;
  backgrounds_.at(run_lister_.value()).walk->add_run(std::exchange(run_, {}));
  enqueue(walk::BackgroundRun{*run_lister_});
}

void Walk::enqueue(walk::Input input) {
  if (waiting_.empty() && cursor_.wants_operands()) return cursor_.add(std::move(input));
  const size_t bytes = walk::owned_bytes_of(input);
  waiting_.push(std::move(input), bytes);
  ++operands_ahead_;
}

}  // namespace dragon
