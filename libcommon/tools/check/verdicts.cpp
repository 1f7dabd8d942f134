#include "tools/check/verdicts.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "formats/manifest/style.h"

namespace dragon::check {

void Verdicts::add(const Expectation& expected, const Comparison& result) {
  const std::optional<std::string>& failure = result.failure();
  if (failure && !(settings_.ignores_missing && !expected.may_be_cut &&
                   Fault{.cause = *failure}.is_absence())) {
    ++tally_.unreadable;
    output_.flush();
    log_.message(expected.name, *failure);
    print_line(expected.name, "FAILED open or read");
  } else if (result.is_equal()) {
    add_match(expected, result);
  } else if (!failure) {
    ++tally_.mismatched;
    print_line(expected.name, "FAILED");
    if (!result.differences().empty())
      warn(expected.name, "it differs in " + result.differences().text());
    if (std::ranges::any_of(expected.digests,
                            [](const Wanted& wanted) { return wanted.digest.s3_parts != 0; }))
      warn(expected.name,
           "an S3 digest also differs if the parts were of another size; see --part-size");
  }
}

// A tag overrules -a and the manifest's name, so a file can match in a weaker algorithm than the
// user believes. Its lines need not be adjacent, so that is known only at the last of them.
void Verdicts::add_match(const Expectation& expected, const Comparison& result) {
  ++tally_.verified;
  const std::vector<std::string>& wanted = expected.manifest->algorithms;
  const std::string_view listed_in = expected.chunks ? name_of(expected.chunks->measure) : "";
  const std::span<const std::string_view> matches =
      expected.chunks ? std::span(&listed_in, 1) : std::span(result.matches());
  if (!wanted.empty() && std::ranges::find_first_of(matches, wanted) == matches.end() &&
      expected.manifest->index.set_aside(expected.name, matches.size())) {
    const std::string lacking = fmt::format("no {} digest", fmt::join(wanted, " or "));
    if (settings_.names_line(++tally_.in_other_algorithm))
      warn(expected.name, fmt::format("it matches in {}, but has {}", matches.front(), lacking));
    if (settings_.strict) return print_line(expected.name, "FAILED " + lacking);
  }
  if (!settings_.quiet) print_line(expected.name, "OK");
}

void Verdicts::end_manifest(const ManifestEnd& end) {
  const Tally tally = std::exchange(tally_, {});
  const bool checked_nothing =
      !end.is_unreadable && tally.verified + tally.mismatched + tally.unreadable == 0;
  if (checked_nothing) {
    output_.flush();
    log_.message(end.name, end.files == 0 ? "no properly formatted checksum lines found"
                                          : "no file was verified");
  }
  warn_of(end.damaged_lines + end.skipped_lines, "line is improperly formatted",
          "lines are improperly formatted");
  warn_of(tally.unreadable, "listed file could not be read", "listed files could not be read");
  warn_of(tally.mismatched, "computed checksum did NOT match", "computed checksums did NOT match");
  warn_of(tally.in_other_algorithm, "file was checked only in another algorithm",
          "files were checked only in another algorithm");
  failures_ += tally.unreadable + tally.mismatched + end.damaged_lines +
               (settings_.strict ? end.skipped_lines + tally.in_other_algorithm : 0) +
               (checked_nothing || end.is_unreadable ? 1 : 0);
}

void Verdicts::add(const Failure& failure) {
  ++failures_;
  log_.message(failure.path, failure.cause);
}

void Verdicts::add_unlisted(const std::string& path) {
  ++unlisted_;
  ++failures_;
  print_line(path, "FAILED not in the manifest");
}

void Verdicts::end_unlisted() { warn_of(unlisted_, "file is not listed", "files are not listed"); }

void Verdicts::print_line(const std::string& name, std::string_view result) {
  if (settings_.status_only) return;
  // As in GNU's, a backslash alone is no reason to escape a name here.
  const bool is_plain = !is_terminal_ && name.find_first_of("\n\r") == std::string::npos;
  const Style::Path path =
      is_plain ? Style::Path{name, false} : Style{.terminal = is_terminal_}.path(name);
  output_.write((path.is_escaped ? "\\" : "") + path.text + ": " + std::string(result) + "\n");
}

void Verdicts::warn(const std::string& subject, const std::string& text) {
  output_.flush();
  if (!settings_.status_only) log_.message(subject, text);
}

void Verdicts::warn_of(u64 count, std::string_view one, std::string_view several) {
  if (count != 0) warn("WARNING", fmt::format("{} {}", count, count == 1 ? one : several));
}

}  // namespace dragon::check
