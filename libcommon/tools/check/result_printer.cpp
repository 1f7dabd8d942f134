#include "tools/check/result_printer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "formats/manifest/style.h"

namespace dragon::check {

void ResultPrinter::add(const Expectation& expected, const Comparison& result) {
  const std::optional<InputError>& failure = result.failure();
  // GNU's tools do not pass over a path that leads through a file, which gives ENOTDIR.
  const bool is_missing = failure && failure->is_absence() && failure->error_number == ENOENT;
  if (failure && !(settings_.ignores_missing && !expected.may_be_cut && is_missing)) {
    ++counts_.unreadable;
    output_.flush();
    log_.message(expected.name, failure->text());
    print_line(expected.name, "FAILED open or read");
    if (is_missing && !is_utf8(expected.name) && settings_.names_line(++counts_.hints))
      warn(expected.name, "the name is not UTF-8, so the list may need converting, as by iconv(1)");
    if (!failure->ranges.empty() && !result.differences().empty())
      warn(expected.name, "it differs, or cannot be read, in " + result.differences().text());
  } else if (result.is_equal()) {
    add_match(expected, result);
  } else if (!failure) {
    ++counts_.mismatched;
    print_line(expected.name, "FAILED");
    explain_mismatch(expected, result);
  }
}

void ResultPrinter::explain_mismatch(const Expectation& expected, const Comparison& result) {
  if (!result.differences().empty())
    warn(expected.name, "it differs in " + result.differences().text());
  if (result.is_reversed())
    warn(expected.name,
         "its digest is listed in reverse, as by xxhsum --little-endian; DRAGON reads that layout "
         "only with --tag");
  for (const ExpectedDigest& wanted : expected.digests) {
    if (wanted.is_guess && expected.manifest->algorithms.empty())
      counts_.guessed_digest_bytes = wanted.digest.size;
    const bool is_etag = wanted.names.front() == "s3etag" ||
                         (expected.manifest->lists_objects && expected.digests.size() == 1 &&
                          wanted.names.front() == "md5");
    if (is_etag)
      warn(expected.name,
           "the ETag of an object that is encrypted with SSE-KMS or SSE-C is not a digest, and "
           "never matches");
    if (wanted.digest.s3_parts > 1)
      warn(expected.name,
           "an S3 digest also differs if the parts were of another size; see --part-size");
  }
}

// A BSD tag overrides -a and the manifest's name, so a file can match in a weaker algorithm than
// the user expects. Its lines need not be adjacent, so that is known only at the last of them.
void ResultPrinter::add_match(const Expectation& expected, const Comparison& result) {
  ++counts_.verified;
  const std::vector<std::string>& wanted = expected.manifest->algorithms;
  const std::string_view listed_in = expected.chunks ? name_of(expected.chunks->spec) : "";
  const std::span<const std::string_view> matches =
      expected.chunks ? std::span(&listed_in, 1) : std::span(result.matches());
  if (!wanted.empty() && std::ranges::find_first_of(matches, wanted) == matches.end() &&
      expected.manifest->index.discount_digests(expected.name, matches.size())) {
    const std::string lacking = fmt::format("no {} digest", fmt::join(wanted, " or "));
    if (settings_.names_line(++counts_.in_other_algorithm))
      warn(expected.name, fmt::format("it matches in {}, but has {}", matches.front(), lacking));
    if (settings_.strict) return print_line(expected.name, "FAILED " + lacking);
  }
  if (!settings_.quiet) print_line(expected.name, "OK");
}

void ResultPrinter::end_manifest(const ManifestEnd& end) {
  const Counts counts = std::exchange(counts_, {});
  const bool checked_nothing =
      !end.is_unreadable && counts.verified + counts.mismatched + counts.unreadable == 0;
  if (checked_nothing && end.files == 0) {
    output_.flush();
    log_.message(end.name, "no properly formatted checksum lines found");
  }
  warn_of(end.files == 0 ? 0 : end.damaged_lines + end.skipped_lines,
          "line is improperly formatted", "lines are improperly formatted");
  warn_of(counts.unreadable, "listed file could not be read", "listed files could not be read");
  warn_of(counts.mismatched, "computed checksum did NOT match", "computed checksums did NOT match");
  warn_of(counts.in_other_algorithm, "file was checked only in another algorithm",
          "files were checked only in another algorithm");
  if (counts.verified == 0 && end.files != 0 && settings_.ignores_missing)
    warn(end.name, "no file was verified");
  if (counts.verified == 0) suggest_algorithms(end.name, counts.guessed_digest_bytes);
  if (end.lists_objects && settings_.complete.empty())
    warn(end.name, "without --complete, files that were never uploaded go unseen");
  failures_ += counts.unreadable + counts.mismatched + end.damaged_lines +
               (settings_.strict ? end.skipped_lines + counts.in_other_algorithm : 0) +
               (checked_nothing || end.is_unreadable ? 1 : 0);
}

void ResultPrinter::suggest_algorithms(const std::string& manifest, size_t digest_bytes) {
  std::vector<std::string_view> untried = names_with_length(digest_bytes);
  std::erase_if(untried, std::not_fn(must_be_named));
  if (!untried.empty())
    warn(manifest,
         fmt::format("if its digests are {}, say so with -a", fmt::join(untried, " or ")));
}

void ResultPrinter::add(const Failure& failure) {
  ++failures_;
  log_.message(failure.path, failure.error.text());
}

void ResultPrinter::add_unlisted(const std::string& path) {
  ++unlisted_;
  ++failures_;
  print_line(path, "FAILED not in the manifest");
}

void ResultPrinter::end_unlisted() {
  warn_of(unlisted_, "file is not listed", "files are not listed");
}

void ResultPrinter::print_line(const std::string& name, std::string_view result) {
  if (settings_.status_only) return;
  // As in GNU sha256sum -c, a name is not escaped just because it has a backslash or a CR.
  const bool is_plain = !is_terminal_ && name.find('\n') == std::string::npos;
  const Style::Path path =
      is_plain ? Style::Path{name, false} : Style{.terminal = is_terminal_}.path(name);
  output_.write((path.is_escaped ? "\\" : "") + path.text + ": " + std::string(result) + "\n");
}

void ResultPrinter::warn(const std::string& subject, const std::string& text) {
  output_.flush();
  if (!settings_.status_only) log_.message(subject, text);
}

void ResultPrinter::warn_of(u64 count, std::string_view one, std::string_view several) {
  if (count != 0) warn("WARNING", fmt::format("{} {}", count, count == 1 ? one : several));
}

}  // namespace dragon::check
