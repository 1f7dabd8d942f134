#include "engine/sources/file_source.h"

#include "base/error.h"
#include "base/host.h"
#include "base/limits.h"

namespace dragon {
namespace {

std::string absolute_directory(const std::optional<std::string>& directory) {
  if (directory && directory->starts_with('/')) return *directory;
  return current_directory() + (directory ? "/" + *directory : "");
}

// Inline files are read one at a time, so listing far ahead of them would only make the list stale.
WalkSettings walk_settings_of(const SplitSettings& settings) {
  WalkSettings walk = settings.walk;
  if (settings.inline_only) {
    walk.threads.max = 1;
    walk.lists_ahead = false;
  }
  return walk;
}

}  // namespace

FileSource::FileSource(SplitSettings settings)
    : settings_(std::move(settings)),
      header_{host_name(), machine_id(), absolute_directory(settings_.directory),
              settings_.block_bytes, settings_.inline_only},
      root_(settings_.directory ? Root(*settings_.directory, Root::Absolute::as_they_are) : Root()),
      opener_(root_),
      walk_(root_, walk_settings_of(settings_)),
      pool_(inline_bytes_max(settings_.block_bytes)),
      splitter_(settings_.block_bytes, pool_) {
  if (root_.error()) throw UsageError("-C", root_.error()->text());
  if (settings_.files_from)
    list_.emplace(*settings_.files_from, settings_.null_separated, cancellation_);
}

std::optional<WorkBlock> FileSource::next() {
  while (true) {
    if (std::optional<WorkBlock> block = splitter_.take()) return block;
    if (cancelled_) throw Cancellation::Cancelled();
    if (!advance()) {
      splitter_.flush();
      return splitter_.take();
    }
  }
}

void FileSource::cancel() {
  cancelled_ = true;
  cancellation_.cancel();
  walk_.cancel();
  if (settings_.more_operands != nullptr) settings_.more_operands->cancel();
}

bool FileSource::is_on_one_device() const {
  if (settings_.files_from) return false;
  if (settings_.more_operands != nullptr)
    return settings_.operands.empty() && settings_.more_operands->is_on_one_device();
  return settings_.operands.size() == 1 && walk_.is_on_one_device();
}

bool FileSource::has_operands_at_hand() const {
  return operands_used_ < settings_.operands.size() ||
         (list_ ? list_->is_regular_file()
                : more_operands_ != nullptr && more_operands_->has_operands_at_hand());
}

// Takes one step. False when there is nothing left.
bool FileSource::advance() {
  if (!inline_file_ && walk_.wants_operands(has_operands_at_hand()) && add_operand(false))
    return true;
  if (inline_file_) {
    read_more_inline();
  } else if (std::optional<Walk::Item> item = walk_.next()) {
    if (auto* file = std::get_if<File>(&*item)) {
      add(std::move(*file));
    } else {
      splitter_.add_failure(std::get<Failure>(std::move(*item)));
    }
  } else if (more_operands_ != nullptr && more_operands_->needs_results() && !splitter_.empty()) {
    splitter_.flush();
  } else {
    return add_operand(true) || walk_.start_second_pass();
  }
  return true;
}

// Returns false if there is no operand left, or none without `may_wait_for_results`.
bool FileSource::add_operand(bool may_wait_for_results) {
  if (operands_used_ < settings_.operands.size()) {
    walk_.add(settings_.operands[operands_used_++]);
    return true;
  }
  if (std::optional<std::string> path = list_ ? list_->next() : std::nullopt) {
    add_listed(std::move(*path));
    return true;
  }
  list_.reset();
  if (more_operands_ == nullptr || (more_operands_->needs_results() && !may_wait_for_results))
    return false;
  if (std::optional<OperandSource::Operand> operand = more_operands_->next_operand()) {
    if (auto* path = std::get_if<std::string>(&*operand)) {
      walk_.add(std::move(*path));
    } else {
      walk_.add_listed(std::get<File>(std::move(*operand)));
    }
    return true;
  }
  more_operands_ = nullptr;
  return false;
}

// Blanks at the ends of a line are usually a mistake, but can be part of the name.
void FileSource::add_listed(std::string path) {
  const size_t first = path.find_first_not_of(" \t");
  const bool is_bare = first == 0 && path.find_last_not_of(" \t") == path.size() - 1;
  if (is_bare || settings_.null_separated || root_.real_path(path))
    return walk_.add(std::move(path));
  if (first != std::string::npos)
    walk_.add_listed(
        Failure{std::move(path), {InputError::Kind::blank_in_name, ENOENT, {}, list_->place()}});
}

void FileSource::add(File file) {
  if (settings_.skip && settings_.skip(file, root_)) return;
  auto shared = std::make_shared<const File>(std::move(file));
  if (settings_.inline_only || shared->kind == FileKind::stream) {
    inline_file_ = InlineFile{std::move(shared)};
  } else {
    splitter_.add_reference(std::move(shared));
  }
}

void FileSource::read_more_inline() {
  InlineFile& inline_file = *inline_file_;
  try {
    if (inline_file.attempt != 0 && !inline_file.open) {
      inline_file.file = std::make_shared<const File>(opener_.examine_again(*inline_file.file));
    }
    if (!inline_file.open) inline_file.open.emplace(*inline_file.file, opener_);
    const std::span<u8> room =
        splitter_.room(inline_file.offset == 0 ? inline_file.file->identity.size : 0);
    const size_t length = inline_file.open->read(room, cancellation_);
    const bool last = length < room.size();
    splitter_.add_inline(inline_file.file, inline_file.offset, length, last);
    inline_file.offset += length;
    if (last) inline_file_.reset();
  } catch (InputError& error) {
    const bool again = error.kind == InputError::Kind::changed &&
                       inline_file.file->kind == FileKind::regular &&
                       inline_file.attempt + 1 < limits::kReadAttemptsMax;
    // If none of the file has been sent yet, retry without putting a Failure in the stream.
    if (!again || inline_file.offset != 0)
      splitter_.add_failure({inline_file.file->path, std::move(error), again});
    if (!again) return inline_file_.reset();
    ++inline_file.attempt;
    inline_file.open.reset();
    inline_file.offset = 0;
  }
}

}  // namespace dragon
