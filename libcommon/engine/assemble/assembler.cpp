#include "engine/assemble/assembler.h"

#include <algorithm>

#include "base/check.h"
#include "base/limits.h"

namespace dragon {
namespace {

// Most files are one span with plain digests, and need no FileAssembly.
std::optional<FileDigests> digests_in(const Span& span, const SpanResult& result,
                                      const Recipe& recipe) {
  if (span.offset != 0 || span.length == 0 || !span.reaches_file_end ||
      !std::ranges::all_of(recipe.specs,
                           [](const DigestSpec& spec) { return spec.cut_mode == CutMode::whole; }))
    return {};
  CHECK(result.by_spec.size() == recipe.specs.size());
  CHECK(span.mode == ReadMode::from_source || span.length == span.file->identity.size);
  FileDigests digests{span.length, std::vector<Digest>(recipe.specs.size())};
  for (size_t i = 0; i < recipe.specs.size(); ++i) {
    Digest& digest = digests.by_spec[i];
    digest.size = recipe.specs[i].info().digest_bytes;
    CHECK(result.by_spec[i].digests.size() == digest.size);
    std::ranges::copy(result.by_spec[i].digests, digest.storage.begin());
  }
  return digests;
}

}  // namespace

// Covers the file's state in all the engine's stages, not only in the assembler.
size_t memory_of(const Submission& submission) {
  constexpr size_t kFixedBytes = 704;
  return kFixedBytes + submission.file->path.size() +
         submission.recipe->specs.size() * sizeof(Digest);
}

size_t memory_of(const std::vector<ChunkRun>& runs) {
  size_t bytes = 0;
  for (const ChunkRun& run : runs)
    bytes += sizeof run + run.digests.capacity() + run.lengths.capacity() * sizeof(u32);
  return bytes;
}

Assembler::Admission Assembler::open(Submission submission, ReadMode mode) {
  const FileId id = first_ + records_.size();
  record_bytes_ += memory_of(submission);
  Record& record = records_.emplace_back(Record{.submission = std::move(submission)});
  const auto& [file, ranges, recipe, cookie] = record.submission;
  record.mode = mode;
  if (mode != ReadMode::from_source && !ranges) record.link = links_.admit(*file, recipe);
  if (record.link == LinkCache::Part::fills) record.first_name = file;
  if (record.link == LinkCache::Part::waits) requests_.emplace_back(Examine{id, file});
  record.is_being_read = record.link != LinkCache::Part::waits;
  count_progress(record, file->identity.size, record.is_being_read ? 0 : file->identity.size);
  // If all the ranges lie past the end, no span will come.
  if (ranges) {
    record.assembly = std::make_unique<FileAssembly>(record.submission);
    finish_if_complete(id, record);
  }
  return {id, record.is_being_read};
}

ResumePoint Assembler::restart(FileId file, ReadMode mode) {
  Record& record = records_.at(file - first_);
  CHECK(record.is_being_read);
  record.mode = mode;
  const FileAttempt attempt{file, ++record.attempt};
  if (!record.assembly) return {attempt};
  ResumePoint point = record.assembly->restart(attempt, unused_work_);
  if (!record.submission.ranges) count_progress(record, record.bytes_total, point.offset);
  count_results(record);
  return point;
}

void Assembler::accept(FileAttempt attempt, InputError error) {
  if (!is_current(attempt)) return;
  Record& record = *find(attempt.file);
  // A submission with ranges is not retried: they were chosen for the old version of the file.
  const bool tries_again = error.kind == InputError::Kind::changed && !record.has_given_chunks &&
                           !record.submission.ranges &&
                           record.changes + 1 < limits::kReadAttemptsMax;
  if (!tries_again) return fail(attempt.file, std::move(error));
  record.runs.clear();
  record.damage.reset();
  stop_reading(attempt.file, record);
  requests_.emplace_back(Examine{attempt.file, record.submission.file});
}

void Assembler::accept(const Span& span, SpanResult&& result, std::optional<WorkerId> worker) {
  if (result.input_error) return accept(span.attempt, std::move(*result.input_error));
  if (!is_current(span.attempt)) {
    if (worker && !span.rescan_spec) unused_work_.push_back({*worker, span.length});
    return;
  }
  const FileId id = span.attempt.file;
  Record* const record = find(id);
  if (!record->assembly && !record->damage) {
    if (std::optional<FileDigests> digests = digests_in(span, result, *record->submission.recipe))
      return complete(id, std::move(*digests));
  }
  if (!record->assembly) record->assembly = std::make_unique<FileAssembly>(record->submission);
  std::vector<Rescan> rescans;
  record->assembly->add(span, std::move(result), worker, record->runs, rescans);
  requests_.insert(requests_.end(), rescans.begin(), rescans.end());
  const u64 done = record->bytes_done + (span.rescan_spec ? 0 : span.length);
  count_progress(*record, std::max(record->bytes_total, done), done);
  finish_if_complete(id, *record);
  if (!record->is_being_read) return;
  if (is_inline(record->mode))
    requests_.emplace_back(Consumed{id, record->assembly->finished_bytes()});
  count_results(*record);
}

bool Assembler::examined(FileId file, std::variant<FilePtr, InputError> found) {
  if (file < first_ || !record_of(file).is_open()) return false;
  Record& record = *find(file);
  FilePtr* const fresh = std::get_if<FilePtr>(&found);
  if (record.link == LinkCache::Part::waits) {
    const File& listed = *record.submission.file;
    record.is_link_unchanged = fresh != nullptr && (*fresh)->identity == listed.identity &&
                               (*fresh)->handle == listed.handle;
    return false;
  }
  if (fresh == nullptr) {
    fail(file, std::get<InputError>(std::move(found)));
    return false;
  }
  count_progress(record, (*fresh)->identity.size, 0);
  record.submission.file = std::move(*fresh);
  record.is_being_read = true;
  ++record.changes;
  ++record.attempt;
  return true;
}

void Assembler::note_damage(FileId file, InputError error) {
  find(file)->damage = std::make_unique<InputError>(std::move(error));
}

std::vector<FileId> Assembler::open_files() const {
  std::vector<FileId> files;
  for (size_t i = 0; i < records_.size(); ++i) {
    if (records_[i].is_open()) files.push_back(first_ + i);
  }
  return files;
}

std::vector<FileId> Assembler::cached_files_on(u64 device) const {
  std::vector<FileId> files = open_files();
  std::erase_if(files, [&](FileId file) {
    const Record& record = record_of(file);
    return !record.is_being_read || record.mode != ReadMode::cached ||
           record.submission.file->identity.device != device || !record.is_planned;
  });
  return files;
}

void Assembler::restore_link(FileId file, LinkCache::Result result) {
  Record& record = *find(file);
  CHECK(record.link == LinkCache::Part::fills && !record.assembly);
  links_.restore(*record.first_name, std::move(result));
  record.link = LinkCache::Part::waits;
  record.is_being_read = false;
  count_progress(record, record.bytes_total, record.bytes_total);
  requests_.emplace_back(Examine{file, record.submission.file});
}

void Assembler::complete(FileId file, FileDigests digests) {
  Record& record = records_.at(file - first_);
  count_progress(record, digests.size, digests.size);
  record.outcome = std::move(digests);
  stop_reading(file, record);
}

void Assembler::fail(FileId file, InputError error) {
  Record* record = find(file);
  if (record == nullptr || !record->is_open()) return;
  record->outcome = std::move(error);
  record->runs.clear();
  count_progress(*record, record->bytes_total, record->bytes_total);
  stop_reading(file, *record);
}

bool Assembler::withdraw(FileId file) {
  Record* record = find(file);
  if (record == nullptr || record->has_given_chunks) return false;
  record->is_withdrawn = true;
  record->runs.clear();
  count_progress(*record, 0, 0);
  stop_reading(file, *record);
  return true;
}

void Assembler::take_results(std::vector<FileResult>& results) {
  for (; !records_.empty(); records_.pop_front(), ++first_) {
    Record& record = records_.front();
    if (record.link == LinkCache::Part::waits && record.is_open()) copy_from_link_cache(record);
    if (record.link == LinkCache::Part::fills) copy_to_link_cache(record);
    std::vector<ChunkRun> runs = std::exchange(record.runs, {});
    count_results(record);
    if (record.is_open()) {
      record.has_given_chunks |= !runs.empty();
      if (!runs.empty()) results.push_back({record.submission, std::move(runs)});
      return;
    }
    record_bytes_ -= memory_of(record.submission);
    if (!record.is_withdrawn)
      results.push_back({std::move(record.submission), std::move(runs), std::move(record.outcome)});
  }
}

FileId Assembler::plan_limit(size_t bytes_max) const {
  if (result_bytes_ <= bytes_max) return first_ + records_.size();
  // The first file must be able to go on, since no other file's results can leave before its own.
  if (records_.front().result_bytes > bytes_max) return first_;
  // A spinning disk is slow if it may read only one file at a time, so loaded files get more room.
  const bool has_room = records_.front().mode == ReadMode::loaded && result_bytes_ <= 2 * bytes_max;
  return first_ + (has_room ? records_.size() : 1);
}

Assembler::Record* Assembler::find(FileId file) {
  return file < first_ ? nullptr : &records_.at(file - first_);
}

void Assembler::finish_if_complete(FileId id, Record& record) {
  if (!record.assembly->complete()) return;
  CHECK(record.mode == ReadMode::from_source ||
        record.assembly->finished_bytes() == record.submission.file->identity.size);
  std::visit([&](auto outcome) { record.outcome = std::move(outcome); }, record.assembly->finish());
  if (record.damage) record.outcome = std::move(*record.damage);
  count_progress(record, record.bytes_done, record.bytes_done);
  stop_reading(id, record);
}

void Assembler::stop_reading(FileId id, Record& record) {
  record.is_being_read = false;
  record.assembly.reset();
  count_results(record);
  requests_.emplace_back(Closed{id});
}

void Assembler::count_progress(Record& record, u64 total, u64 done) {
  bytes_total_ += total - std::exchange(record.bytes_total, total);
  bytes_done_ += done - std::exchange(record.bytes_done, done);
}

void Assembler::count_results(Record& record) {
  const size_t bytes =
      memory_of(record.runs) + (record.assembly ? record.assembly->bytes_held() : 0);
  result_bytes_ += bytes - std::exchange(record.result_bytes, bytes);
}

// The hard link that filled the cache came earlier in the input, so its result is final by now.
void Assembler::copy_from_link_cache(Record& record) {
  if (!record.is_link_unchanged) return;  // The stat has yet to return.
  const FilePtr& file = record.submission.file;
  const LinkCache::Result& cached = links_.result(*file);
  if (cached.digests && *record.is_link_unchanged) {
    record.runs = cached.runs;
    record.outcome = *cached.digests;
  } else {
    requests_.emplace_back(Examine{first_, file});
  }
  links_.leave(*file);
  record.link = LinkCache::Part::none;
}

// A retry's results are not cached: the other hard links were listed before the file changed.
void Assembler::copy_to_link_cache(const Record& record) {
  if (record.changes == 0) {
    LinkCache::Result& cached = links_.result(*record.first_name);
    cached.runs.insert(cached.runs.end(), record.runs.begin(), record.runs.end());
    if (const auto* digests = std::get_if<FileDigests>(&record.outcome)) cached.digests = *digests;
  }
  if (!record.is_open()) links_.leave(*record.first_name);
}

}  // namespace dragon
