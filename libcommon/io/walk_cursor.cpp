#include "io/walk_cursor.h"

#include <algorithm>

#include "io/write_barrier.h"

namespace dragon::walk {
namespace {

// How far the walk looks ahead on slow storage, and on fast storage if it uses threads.
constexpr size_t kSlowStepsAhead = 1024;
constexpr size_t kFastStepsAhead = 8;
constexpr size_t kStepBytes = 256;

std::string_view directory_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

size_t hash_of(std::string_view directory) { return std::hash<std::string_view>()(directory); }

Output take_output(Result& result) {
  if (auto* file = std::get_if<File>(&result)) return std::move(*file);
  if (auto* found = std::get_if<FoundNode>(&result)) return std::move(*found);
  return std::get<Failure>(std::move(result));
}

}  // namespace

size_t owned_bytes_of(const Output& output) {
  if (const auto* file = std::get_if<File>(&output)) return file->path.size();
  if (const auto* failure = std::get_if<Failure>(&output)) return failure->path.size();
  const auto* const found = std::get_if<FoundNode>(&output);
  if (found == nullptr) return 0;
  const auto& [file, metadata] = *found->node;
  size_t bytes = sizeof(Node) + file.path.size() + metadata.link_target.size();
  for (const Xattr& xattr : metadata.xattrs)
    bytes += sizeof xattr + xattr.name.size() + xattr.value.size();
  return bytes;
}

size_t owned_bytes_of(const Input& input) {
  if (const auto* operand = std::get_if<std::string>(&input)) return operand->size();
  if (const auto* subtree = std::get_if<Subtree>(&input)) return subtree->path.size();
  return owned_bytes_of(std::get<Output>(input));
}

Cursor::Cursor(const Root& root, WalkSettings settings, HandOver hand_over)
    : runner_(root, std::move(settings)),
      hand_over_(std::move(hand_over)),
      ahead_bytes_max_(caller().settings().ahead_bytes_max) {}

void Cursor::add(Input input) {
  if (auto* operand = std::get_if<std::string>(&input)) {
    add_operand(std::move(*operand));
  } else if (const auto* subtree = std::get_if<Subtree>(&input)) {
    auto parent = std::make_shared<const DirectoryPath>(
        DirectoryPath{nullptr, std::string(directory_of(subtree->path))});
    std::string name = subtree->path.substr(parent->rest.size());
    insert(steps_.end(),
           ListDirectory{{std::move(parent), subtree->operand_bytes}, std::move(name)}, 0,
           subtree->path.size());
  } else {
    insert_output(steps_.end(), std::get<Output>(std::move(input)));
  }
}

void Cursor::add_operand(std::string operand) {
  const size_t bytes = sizeof(std::string) + operand.size();
  VisitOperands* const batch = unfinished_operand_batch();
  // A timeout fails a whole batch, so then a batch must not span two file systems.
  const WalkSettings& settings = runner_.caller().settings();
  const bool are_files = settings.files_only || settings.earlier_operand_bytes;
  if (batch != nullptr &&
      (!IoWatchdog::may_time_out() ||
       (are_files && directory_of(batch->paths.front()) == directory_of(operand)))) {
    batch->paths.push_back(std::move(operand));
    steps_.back().bytes += bytes;
    bytes_held_ += bytes;
  } else {
    const size_t hash = hash_of(directory_of(operand));
    insert(steps_.end(), VisitOperands{{std::move(operand)}}, hash, bytes);
  }
}

Cursor::Position Cursor::insert_output(Position before, Output output) {
  const auto step = steps_.insert(before, {Items(), 0});
  std::get<Items>(step->what).items.push_back(std::move(output));
  return step;
}

bool Cursor::wants_operands() const {
  return steps_.empty() ||
         (bytes_held_ < ahead_bytes_max_ &&
          steps_.size() < steps_ahead() + (unfinished_operand_batch() != nullptr ? 1 : 0));
}

std::optional<Output> Cursor::next() {
  while (!steps_.empty() || add_second_pass_step()) {
    if (auto* found = std::get_if<Items>(&steps_.front().what)) {
      Output item = std::move(found->items[found->taken++]);
      if (found->taken == found->items.size()) {
        erase(steps_.begin());
        if (runner_.uses_threads()) look_ahead();
      }
      return item;
    }
    look_ahead();
    const auto* first =
        steps_.empty() ? nullptr : std::get_if<std::shared_ptr<PendingCall>>(&steps_.front().what);
    if (first != nullptr && !(*first)->is_done) runner_.wait();
  }
  return {};
}

size_t Cursor::steps_ahead() const {
  if (runner_.is_storage_slow()) return kSlowStepsAhead;
  return runner_.uses_threads() ? std::max(kFastStepsAhead, 2 * runner_.cached_threads()) : 1;
}

// Replaces the steps that are done by their results, and starts calls.
void Cursor::look_ahead() {
  const size_t steps_max = steps_ahead();
  while (steps_.size() < steps_max && bytes_held_ < ahead_bytes_max_ && add_second_pass_step()) {
  }
  std::vector<std::shared_ptr<PendingCall>> waiting;
  std::set<size_t> busy_directories;
  size_t count = 0;
  for (auto step = steps_.begin(); step != steps_.end() && count < steps_max;) {
    const bool may_grow = count == 0 || bytes_held_ < ahead_bytes_max_;
    const auto* pending = std::get_if<std::shared_ptr<PendingCall>>(&step->what);
    if (std::holds_alternative<Names>(step->what) && may_grow) {
      step = take_names(step);
      continue;
    }
    if (pending != nullptr && (*pending)->is_done) {
      step = take_results(step);
      continue;
    }
    if (pending != nullptr && (*pending)->is_started) {
      busy_directories.insert((*pending)->directory_hash);
    } else if (pending != nullptr) {
      auto* const list = std::get_if<ListDirectory>(&(*pending)->call);
      // The first step takes half of the remaining sort memory, so that subdirectories get some.
      if (list != nullptr && count == 0) {
        list->sort_bytes_max =
            std::max(limits::kSortBytesMax - std::min(bytes_held_, limits::kSortBytesMax),
                     2 * kOutputBufferBytes) /
            2;
      }
      if (list == nullptr || count == 0 || (may_grow && !list->is_large))
        waiting.push_back(*pending);
    }
    ++step;
    ++count;
  }
  start(waiting, std::move(busy_directories));
}

// Directories without a call in flight go first.
void Cursor::start(const std::vector<std::shared_ptr<PendingCall>>& waiting,
                   std::set<size_t> busy_directories) {
  size_t free_threads = runner_.free_threads();
  for (const bool shares_directories : {false, true}) {
    for (const std::shared_ptr<PendingCall>& pending : waiting) {
      if (free_threads == 0) return;
      if (pending->is_started ||
          (!shares_directories && !busy_directories.insert(pending->directory_hash).second))
        continue;
      runner_.start(pending, pass_);
      --free_threads;
    }
  }
}

// Puts a directory's next subdirectory, or its next batch of files, into a call before `step`.
// Returns the position from which to go on.
Cursor::Position Cursor::take_names(Position step) {
  Names& names = std::get<Names>(step->what);
  if (!names.next) return erase(step);
  const Directory& directory = names.listing->directory;
  Position call;
  if (names.next->ends_with('/')) {
    names.next->pop_back();
    const size_t hash = hash_of(*names.next) ^ reinterpret_cast<uintptr_t>(directory.path.get());
    const std::optional<size_t> background = take_handed_over(directory, *names.next);
    call = background ? insert_output(step, BackgroundRun{*background})
                      : insert(step, ListDirectory{directory, std::move(*names.next)}, hash, 0);
    advance(names);
  } else {
    StatFiles files{directory, {}};
    size_t bytes = 0;
    for (const size_t count = runner_.batch_size();
         files.names.size() < count && names.next && !names.next->ends_with('/'); advance(names)) {
      bytes += sizeof(std::string) + names.next->size();
      files.names.push_back(std::move(*names.next));
    }
    call = insert(step, std::move(files), reinterpret_cast<uintptr_t>(directory.path.get()), bytes);
  }
  if (!names.next) erase(step);
  return call;
}

std::optional<size_t> Cursor::take_handed_over(const Directory& parent, const std::string& name) {
  if (pass_.is_second) return {};
  for (auto [entry, end] = handed_over_.equal_range(name); entry != end; ++entry) {
    const auto& [subtree, background] = entry->second;
    if (subtree.operand_bytes == parent.operand_bytes && subtree.path == parent.path_of(name))
      return handed_over_.extract(entry).mapped().second;
  }
  return {};
}

void Cursor::advance(Names& names) {
  do {
    names.next = names.listing->names.next();
  } while (names.next && names.old && names.old->contains(*names.next));
}

// Returns the position of the first result.
Cursor::Position Cursor::take_results(Position step) {
  PendingCall& pending = *std::get<std::shared_ptr<PendingCall>>(step->what);
  if (pending.error) std::rethrow_exception(pending.error);
  const auto end = std::next(step);
  Step* items = nullptr;
  for (Result& result : pending.results) {
    if (auto* list = std::get_if<ListDirectory>(&result)) {
      const size_t bytes = list->parent.path->rest.size();
      const auto hash = reinterpret_cast<uintptr_t>(list->parent.path.get());
      insert(end, std::move(*list), hash, bytes);
      items = nullptr;
    } else if (auto* listing = std::get_if<std::unique_ptr<Listing>>(&result)) {
      add_names(end, std::move(*listing));
    } else if (const auto* beneath = std::get_if<MountBeneath>(&result)) {
      const std::string& path = beneath->subtree.path;
      if (const std::optional<size_t> background = hand_over_(*beneath))
        handed_over_.insert({path.substr(path.rfind('/') + 1), {beneath->subtree, *background}});
    } else {
      if (items == nullptr) {
        items = &*steps_.insert(end, {Items(), 0});
        std::get<Items>(items->what).items.reserve(pending.results.size());
      }
      const size_t bytes =
          sizeof(Output) +
          owned_bytes_of(std::get<Items>(items->what).items.emplace_back(take_output(result)));
      items->bytes += bytes;
      bytes_held_ += bytes;
    }
  }
  return erase(step);
}

void Cursor::add_names(Position before, std::unique_ptr<Listing> listing) {
  if (listing->log_entry) {
    pass_.has_listed_changed_directory |= runner_.caller().start_file_time() - listing->changed <
                                          timestamp_resolution(listing->changed);
    log_.add(*std::exchange(listing->log_entry, {}), std::exchange(listing->unsorted_names, {}));
  }
  Names names{std::move(listing)};
  size_t bytes = kStepBytes + sizeof(Listing) + names.listing->names.bytes_held();
  if (names.listing->old_names) {
    names.old = std::make_unique<OldNames>();
    log_.read_names(*names.listing->old_names, names.old->names);
    names.old->names.sort();
    bytes += names.old->names.bytes_held();
  }
  advance(names);
  bytes_held_ += bytes;
  steps_.insert(before, {std::move(names), bytes});
}

bool Cursor::add_second_pass_step() {
  if (!pass_.is_second) return false;
  constexpr size_t kPathBytesMax = 64 * kKiB;
  const size_t count = IoWatchdog::may_time_out() ? 1 : runner_.batch_size();
  FindChanged call;
  size_t bytes = 0;
  while (call.directories.size() < count && bytes < kPathBytesMax) {
    std::optional<DirectoryLog::Directory> directory = log_.next();
    if (!directory) break;
    bytes += sizeof *directory + directory->path.size();
    call.directories.push_back(std::move(*directory));
  }
  if (call.directories.empty()) return false;
  insert(steps_.end(), std::move(call), 0, bytes);
  return true;
}

Cursor::Position Cursor::insert(Position before, Call call, size_t directory_hash, size_t bytes) {
  auto pending = std::make_shared<PendingCall>();
  pending->call = std::move(call);
  pending->directory_hash = directory_hash;
  bytes_held_ += kStepBytes + bytes;
  return steps_.insert(before, {std::move(pending), kStepBytes + bytes});
}

Cursor::Position Cursor::erase(Position step) {
  bytes_held_ -= step->bytes;
  return steps_.erase(step);
}

VisitOperands* Cursor::unfinished_operand_batch() const {
  const auto* last =
      steps_.empty() ? nullptr : std::get_if<std::shared_ptr<PendingCall>>(&steps_.back().what);
  auto* const batch = last != nullptr && !(*last)->is_started
                          ? std::get_if<VisitOperands>(&(*last)->call)
                          : nullptr;
  return batch != nullptr && batch->paths.size() < runner_.batch_size() ? batch : nullptr;
}

bool Cursor::OldNames::contains(const std::string& name) {
  while (least && *least < name) least = names.next();
  return least == name;
}

}  // namespace dragon::walk
