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
      if (span->states[i]) protocol::put_state(out, recipe.specs[i], *span->states[i]);
    }
  }
  return {out.bytes().begin(), out.bytes().end()};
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

std::optional<TaskResult> Journal::recall(const Task& task) {
  std::string answers;
  for (const Span& span : task.spans) {
    const std::optional<std::string> answer =
        answer_to(*span.file, static_cast<i64>(span.offset), part_of(span),
                  question_about(*span.file, *task.recipe, &span));
    if (!answer) return {};
    answers += *answer;
  }
  try {
    protocol::Reader in(as_bytes(answers));
    return TaskResult{task.id, protocol::get_results(in, task)};
  } catch (const protocol::Malformed&) {
    return {};
  }
}

void Journal::record(const Task& task, const TaskResult& result, const std::string& worker) {
  for (size_t i = 0; i < task.spans.size(); ++i) {
    const Span& span = task.spans[i];
    if (!policy_.keeps(span) || result.spans[i].input_error) continue;
    if (task.requirements.library_state) {
      if (span.offset != 0 && !task.recipe->lists_chunks()) library_chains_.insert(span.file->path);
      continue;
    }
    protocol::Writer answer;
    protocol::put_results(answer, *task.recipe, {task.id, {result.spans[i]}});
    store(*span.file, static_cast<i64>(span.offset), part_of(span),
          question_about(*span.file, *task.recipe, &span), answer.bytes(), worker);
  }
}

std::optional<FileDigests> Journal::recall(const File& file, const Recipe& recipe) {
  const std::optional<std::string> answer =
      answer_to(file, 0, kWholeFile, question_about(file, recipe, nullptr));
  if (!answer) return {};
  try {
    protocol::Reader in(as_bytes(*answer));
    FileDigests digests{file.identity.size};
    for (const DigestSpec& spec : recipe.specs) {
      Digest& digest = digests.by_spec.emplace_back(
          Digest{.size = spec.info().digest_bytes, .s3_parts = in.get<u64>()});
      std::ranges::copy(in.get_bytes(digest.size), digest.storage.begin());
    }
    return digests;
  } catch (const protocol::Malformed&) {
    return {};
  }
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

void Journal::forget(const std::string& path) {
  database_.run("DELETE FROM results WHERE path = ?", path.substr(path_start_));
}

std::optional<std::string> Journal::answer_to(const File& file, i64 offset, i64 part,
                                              const std::string& question) {
  Database::Rows rows = database_.query(
      "SELECT * FROM results WHERE path = ? AND offset = ? AND part = ? AND question = ?",
      file.path.substr(path_start_), offset, part, question);
  return rows.next() && rows.is_intact() ? std::optional(rows.bytes(4)) : std::nullopt;
}

void Journal::store(const File& file, i64 offset, i64 part, const std::string& question,
                    std::span<const u8> answer, const std::string& worker) {
  database_.put("REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?)", file.path.substr(path_start_),
                offset, part, question, as_text(answer), worker);
}

}  // namespace dragon
