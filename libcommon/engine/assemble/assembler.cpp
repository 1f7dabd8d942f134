#include "engine/assemble/assembler.h"

#include <algorithm>

#include "base/limits.h"

namespace dragon {
namespace {

// What a file costs in all the stages together, from when it is opened until it is reported.
size_t memory_of(const File& file, const Recipe& recipe) {
  constexpr size_t kFixedBytes = 640;
  return kFixedBytes + file.path.size() + recipe.specs.size() * sizeof(Digest);
}

}  // namespace

Assembler::Assembler(RecipePtr recipe, ResultSink& report, size_t link_cache_bytes)
    : recipe_(std::move(recipe)), report_(report), links_(recipe_, link_cache_bytes) {}

Assembler::Admission Assembler::open(FilePtr file, bool is_inline) {
  record_bytes_ += memory_of(*file, *recipe_);
  Record& record = records_.emplace_back();
  record.is_inline = is_inline;
  record.link = is_inline ? LinkCache::Part::none : links_.admit(*file);
  record.being_read = record.link != LinkCache::Part::waits;
  count_progress(record, file->identity.size, record.being_read ? 0 : file->identity.size);
  record.as_listed = file;
  record.file = std::move(file);
  return {first_ + records_.size() - 1, record.being_read};
}

void Assembler::accept(const Span& span, SpanResult result) {
  const FileId id = span.attempt.file;
  Record* record = find(id);
  if (record == nullptr || !record->being_read || record->attempt != span.attempt.number) return;

  if (result.input_error) {
    const bool try_again = result.input_error->kind == InputError::Kind::changed &&
                           !record->chunks_reported &&
                           record->attempt + 1 < limits::kReadAttemptsMax;
    if (!try_again) return fail(id, std::move(*result.input_error));
    record->runs.clear();
    stop_reading(id, *record);
    requests_.emplace_back(Reread{id, record->file});
    return;
  }

  if (!record->assembly) record->assembly = std::make_unique<FileAssembly>(*recipe_, *record->file);
  std::vector<Rescan> rescans;
  record->assembly->add(span, std::move(result), record->runs, rescans);
  requests_.insert(requests_.end(), rescans.begin(), rescans.end());
  const u64 done = record->bytes_done + (span.rescan_spec ? 0 : span.length);
  count_progress(*record, std::max(record->bytes_total, done), done);

  if (record->assembly->complete()) {
    std::visit([&](auto outcome) { record->outcome = std::move(outcome); },
               record->assembly->finish());
    count_progress(*record, done, done);
    stop_reading(id, *record);
    return;
  }
  if (record->is_inline) requests_.emplace_back(Consumed{id, record->assembly->finished_bytes()});
  count_results(*record);
}

FileAttempt Assembler::restart(FileId file, FilePtr fresh) {
  Record& record = *find(file);
  count_progress(record, fresh->identity.size, 0);
  record.file = std::move(fresh);
  record.being_read = true;
  return {file, ++record.attempt};
}

void Assembler::complete(FileId file, FileDigests digests) {
  Record& record = *find(file);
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
  if (record == nullptr || record->chunks_reported) return false;
  record->outcome = Withdrawn{};
  record->runs.clear();
  count_progress(*record, 0, 0);
  stop_reading(file, *record);
  return true;
}

void Assembler::report() {
  for (; !records_.empty(); records_.pop_front(), ++first_) {
    Record& record = records_.front();
    if (record.link == LinkCache::Part::waits) copy_from_link(record);
    report_chunks(record);
    if (record.is_open()) return;
    report_outcome(record);
    record_bytes_ -= memory_of(*record.as_listed, *recipe_);
  }
}

FileId Assembler::plan_limit(size_t bytes_max) const {
  if (result_bytes_ <= bytes_max) return first_ + records_.size();
  // The first file in line must always be able to go on, or nothing would ever be released.
  return records_.front().result_bytes <= bytes_max ? first_ + 1 : first_;
}

Assembler::Record* Assembler::find(FileId file) {
  return file < first_ ? nullptr : &records_.at(file - first_);
}

void Assembler::stop_reading(FileId id, Record& record) {
  record.being_read = false;
  record.assembly.reset();
  count_results(record);
  requests_.emplace_back(Closed{id});
}

void Assembler::count_progress(Record& record, u64 total, u64 done) {
  bytes_total_ += total - std::exchange(record.bytes_total, total);
  bytes_done_ += done - std::exchange(record.bytes_done, done);
}

void Assembler::count_results(Record& record) {
  size_t bytes = record.assembly ? record.assembly->bytes_held() : 0;
  for (const ChunkRun& run : record.runs) {
    bytes += sizeof run + run.digests.capacity() + run.lengths.capacity() * sizeof(u32);
  }
  result_bytes_ += bytes - std::exchange(record.result_bytes, bytes);
}

// The name that filled the cache was earlier in line, so its result is final by now.
void Assembler::copy_from_link(Record& record) {
  const LinkCache::Result& result = links_.result(*record.as_listed);
  if (result.digests) {
    record.runs = result.runs;
    record.outcome = *result.digests;
  } else {
    requests_.emplace_back(Reread{first_, record.file});
  }
  links_.leave(*record.as_listed);
  record.link = LinkCache::Part::none;
}

void Assembler::report_chunks(Record& record) {
  for (ChunkRun& run : record.runs) {
    report_.chunks(*record.file, run);
    record.chunks_reported = true;
    if (record.link == LinkCache::Part::fills && record.attempt == 0) {
      links_.result(*record.as_listed).runs.push_back(std::move(run));
    }
  }
  record.runs.clear();
  count_results(record);
}

void Assembler::report_outcome(Record& record) {
  auto* digests = std::get_if<FileDigests>(&record.outcome);
  if (digests != nullptr) report_.file_done(*record.file, *digests);
  if (const auto* fault = std::get_if<InputError>(&record.outcome))
    report_.file_failed(*record.file, *fault);
  if (record.link != LinkCache::Part::fills) return;
  // After a second attempt the digests are not those of the file that the other names listed.
  if (digests != nullptr && record.attempt == 0)
    links_.result(*record.as_listed).digests = std::move(*digests);
  links_.leave(*record.as_listed);
}

}  // namespace dragon
