#include "engine/journal.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/entries.h"
#include "protocol/results.h"

namespace dragon {
namespace {

// Special values of the `part` column. For a rescan, it holds the index of the digest spec.
constexpr i64 kOrdinarySpan = -1;
constexpr i64 kWholeFile = -2;

i64 part_of(const Span& span) {
  return span.rescan_spec ? static_cast<i64>(*span.rescan_spec) : kOrdinarySpan;
}

// Serializes all that a result depends on. st_dev is left out, since a reboot may change it.
std::string question_about(const File& file, const Recipe& recipe, const Span* span) {
  protocol::Writer out;
  out.put(file.identity.inode);
  out.put(file.identity.size);
  protocol::put_time(out, file.identity.modified);
  protocol::put_time(out, file.identity.changed);
  out.put(static_cast<u8>(recipe.specs.size()));
  for (const DigestSpec& spec : recipe.specs) {
    out.put(static_cast<u8>(spec.algorithm));
    out.put(static_cast<u8>(spec.cut_mode));
    out.put(spec.bytes);
  }
  if (span != nullptr) {
    for (const u64 field : {span->length, span->overlap, span->overscan}) out.put(field);
    for (size_t i = 0; i < span->states.size(); ++i) {
      if (span->states[i]) protocol::put_state(out, *span->states[i]);
    }
  }
  return {out.bytes().begin(), out.bytes().end()};
}

// A question starts with the inode number.
bool is_same_question(std::string_view stored, std::string_view asked, bool has_stable_inodes) {
  return stored.size() == asked.size() &&
         stored.ends_with(asked.substr(has_stable_inodes ? 0 : sizeof(u64)));
}

}  // namespace

const std::string Journal::kSchema = R"(
  CREATE TABLE results (
    path BLOB NOT NULL, offset INTEGER NOT NULL, part INTEGER NOT NULL,
    question BLOB NOT NULL, answer BLOB NOT NULL, worker BLOB NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (path, offset, part));)";

JournalPolicy Journal::policy() {
  policy_.has_results = database_.query("SELECT 1 FROM results LIMIT 1").next();
  return policy_;
}

size_t Journal::recall(JournalLookup& lookup, bool has_stable_inodes, size_t bytes_max) {
  const ResumePoint& from = lookup.from;
  if (from.offset == 0 && (lookup.digests = recall_digests(lookup, has_stable_inodes))) return 0;

  Span span{
      .attempt = from.attempt, .file = lookup.file, .offset = from.offset, .states = from.states};
  if (!from.rescans.empty()) {
    span.offset = from.rescans.front().offset;
    span.rescan_spec = from.rescans.front().spec;
    span.states.clear();
  }
  size_t bytes = 0;
  while (bytes < bytes_max) {
    std::optional<SpanResult> result = recall_span(span, lookup.recipe, has_stable_inodes, bytes);
    if (!result) break;
    auto states = serial_states_after(*lookup.recipe, result->by_spec);
    lookup.spans.emplace_back(span, std::move(*result));
    if (span.rescan_spec || span.end() == lookup.file->identity.size) break;
    span.offset = span.end();
    span.states = std::move(states);
  }
  return bytes;
}

std::optional<SpanResult> Journal::recall_span(Span& span, const RecipePtr& recipe,
                                               bool has_stable_inodes, size_t& bytes) try {
  const File& file = *span.file;
  const std::optional<Row> row = row_at(file, static_cast<i64>(span.offset), part_of(span));
  if (!row) return {};
  protocol::Reader question(as_bytes(row->question));
  question.get_bytes(question_about(file, *recipe, nullptr).size());
  for (u64* field : {&span.length, &span.overlap, &span.overscan}) *field = question.get<u64>();
  span.reaches_file_end = span.readable_end() == file.identity.size;
  if (!is_same_question(row->question, question_about(file, *recipe, &span), has_stable_inodes))
    return {};
  bytes += sizeof span + sizeof(Pieces) * recipe->specs.size() + row->answer.size();
  protocol::Reader answer(as_bytes(row->answer));
  return protocol::get_results(answer, {.recipe = recipe, .spans = {span}}).front();
} catch (const protocol::Malformed&) {
  return {};
}

void Journal::record(const JournalEntry& entry) {
  const auto& [recipe, span, result, worker] = entry;
  if (requirements_of(*recipe, span).library_state) {
    if (span.offset != 0 && !recipe->lists_chunks()) library_chains_.insert(span.file->path);
    return;
  }
  protocol::Writer answer;
  protocol::put_results(answer, *recipe, {0, {result}});
  store(*span.file, static_cast<i64>(span.offset), part_of(span),
        question_about(*span.file, *recipe, &span), answer.bytes(), worker);
}

std::optional<FileDigests> Journal::recall_digests(const JournalLookup& lookup,
                                                   bool has_stable_inodes) try {
  const File& file = *lookup.file;
  const std::optional<Row> row = row_at(file, 0, kWholeFile);
  if (!row || !is_same_question(row->question, question_about(file, *lookup.recipe, nullptr),
                                has_stable_inodes))
    return {};
  protocol::Reader in(as_bytes(row->answer));
  FileDigests digests{file.identity.size};
  for (const DigestSpec& spec : lookup.recipe->specs) {
    Digest& digest = digests.by_spec.emplace_back(
        Digest{.size = spec.info().digest_bytes, .s3_parts = in.get<u64>()});
    std::ranges::copy(in.get_bytes(digest.size), digest.storage.begin());
  }
  return digests;
} catch (const protocol::Malformed&) {
  return {};
}

// The worker is recorded as "cpu", the only one that can run a chain with a library's hash state.
void Journal::record(const File& file, const Recipe& recipe, const FileDigests& digests) {
  if (library_chains_.erase(file.path) == 0) return;
  protocol::Writer answer;
  for (const Digest& digest : digests.by_spec) {
    answer.put(digest.s3_parts);
    answer.put_bytes(digest.bytes());
  }
  store(file, 0, kWholeFile, question_about(file, recipe, nullptr), answer.bytes(), "cpu");
}

void Journal::void_results_of(const std::string& worker) {
  database_.run("DELETE FROM results WHERE worker = ?", worker);
  database_.commit();
}

void Journal::forget_relative(const std::string& path) {
  database_.run("DELETE FROM results WHERE path = ?", path);
}

std::optional<Journal::Row> Journal::row_at(const File& file, i64 offset, i64 part) {
  Database::Rows rows =
      database_.query("SELECT * FROM results WHERE path = ? AND offset = ? AND part = ?",
                      file.path.substr(path_start_), offset, part);
  if (!rows.next() || !rows.is_intact()) return {};
  return Row{rows.bytes(3), rows.bytes(4)};
}

void Journal::store(const File& file, i64 offset, i64 part, const std::string& question,
                    std::span<const u8> answer, const std::string& worker) {
  database_.put("REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?)", file.path.substr(path_start_),
                offset, part, question, as_text(answer), worker);
}

}  // namespace dragon
