#include "engine/assemble/assembler.h"

#include <algorithm>

#include "base/check.h"
#include "base/limits.h"

namespace dragon {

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

Assembler::Admission Assembler::open(Submission submission, bool is_inline) {
  const FileId id = first_ + records_.size();
  record_bytes_ += memory_of(submission);
  Record& record = records_.emplace_back(Record{.submission = std::move(submission)});
  const auto& [file, ranges, recipe, cookie] = record.submission;
  record.is_inline = is_inline;
  if (!is_inline && !ranges) record.link = links_.admit(*file, recipe);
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

void Assembler::accept(const Span& span, SpanResult result) {
  const FileId id = span.attempt.file;
  Record* record = find(id);
  if (record == nullptr || !record->is_being_read || record->attempt != span.attempt.number) return;

  if (result.input_error) {
    // A submission with ranges is not retried: they were chosen for the old version of the file.
    const bool tries_again = result.input_error->kind == InputError::Kind::changed &&
                             !record->has_given_chunks && !record->submission.ranges &&
                             record->attempt + 1 < limits::kReadAttemptsMax;
    if (!tries_again) return fail(id, std::move(*result.input_error));
    record->runs.clear();
    stop_reading(id, *record);
    requests_.emplace_back(Examine{id, record->submission.file});
    return;
  }

  if (!record->assembly) record->assembly = std::make_unique<FileAssembly>(record->submission);
  std::vector<Rescan> rescans;
  record->assembly->add(span, std::move(result), record->runs, rescans);
  requests_.insert(requests_.end(), rescans.begin(), rescans.end());
  const u64 done = record->bytes_done + (span.rescan_spec ? 0 : span.length);
  count_progress(*record, std::max(record->bytes_total, done), done);
  finish_if_complete(id, *record);
  if (!record->is_being_read) return;
  if (record->is_inline) requests_.emplace_back(Consumed{id, record->assembly->finished_bytes()});
  count_results(*record);
}

std::optional<FileAttempt> Assembler::examined(FileId file,
                                               std::variant<FilePtr, InputError> found) {
  Record& record = records_.at(file - first_);
  FilePtr* const fresh = std::get_if<FilePtr>(&found);
  if (record.link == LinkCache::Part::waits) {
    const File& listed = *record.submission.file;
    record.is_link_unchanged = fresh != nullptr && (*fresh)->identity == listed.identity &&
                               (*fresh)->handle == listed.handle;
    return {};
  }
  if (fresh == nullptr) {
    fail(file, std::get<InputError>(std::move(found)));
    return {};
  }
  count_progress(record, (*fresh)->identity.size, 0);
  record.submission.file = std::move(*fresh);
  record.is_being_read = true;
  return FileAttempt{file, ++record.attempt};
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
    if (record.link == LinkCache::Part::waits) copy_from_link_cache(record);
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
  return records_.front().result_bytes <= bytes_max ? first_ + 1 : first_;
}

Assembler::Record* Assembler::find(FileId file) {
  return file < first_ ? nullptr : &records_.at(file - first_);
}

void Assembler::finish_if_complete(FileId id, Record& record) {
  if (!record.assembly->complete()) return;
  CHECK(record.is_inline ||
        record.assembly->finished_bytes() == record.submission.file->identity.size);
  std::visit([&](auto outcome) { record.outcome = std::move(outcome); }, record.assembly->finish());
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
  if (record.attempt == 0) {
    LinkCache::Result& cached = links_.result(*record.first_name);
    cached.runs.insert(cached.runs.end(), record.runs.begin(), record.runs.end());
    if (const auto* digests = std::get_if<FileDigests>(&record.outcome)) cached.digests = *digests;
  }
  if (!record.is_open()) links_.leave(*record.first_name);
}

}  // namespace dragon
