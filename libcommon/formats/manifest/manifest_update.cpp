#include "formats/manifest/manifest_update.h"

#include <fcntl.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "formats/manifest/manifest_name.h"

namespace dragon {

ManifestUpdate::ManifestUpdate(const std::string& path, bool null_terminated,
                               const std::optional<std::string>& directory,
                               const std::vector<DigestSpec>& chosen, Log& log)
    : path_(path),
      directory_(tidy_directory(directory.value_or("."))),
      style_{.null_terminated = null_terminated} {
  // Later runs go by the name, and would add lines in another algorithm.
  const std::vector<std::string> named = algorithms_named_by(file_name());
  const auto is_named = [&](const DigestSpec& spec) {
    return std::ranges::count(named, name_of(spec)) != 0;
  };
  if (!named.empty() && !chosen.empty() && std::ranges::none_of(chosen, is_named))
    throw UsageError(path_, "its name says " + named.front() + ", which is not that of -a");
  if (identity_) {
    file_ = std::make_shared<InputFile>(path, InputFile::Passes::several);
    read(chosen);
    claim_listed_files(directory, log);
  }
  is_new_ = !recipe_;
  if (is_new_ && chosen.empty() && !named.empty())
    recipe_.emplace().specs = {spec_named(named.front()).value()};
}

std::optional<FileIdentity> ManifestUpdate::identity_now() const {
  const std::optional<struct stat> status = status_at(AT_FDCWD, path_);
  if (!status && errno != ENOENT) throw SystemError(path_, errno);
  if (status && !S_ISREG(status->st_mode)) throw UsageError(path_, "--update needs a regular file");
  return status ? std::optional(identity_of(*status)) : std::nullopt;
}

void ManifestUpdate::read(const std::vector<DigestSpec>& chosen) {
  ManifestReader reader(file_, style_.null_terminated, cancellation_);
  std::optional<std::string> first_path;
  bool has_other_text = false;
  while (const std::optional<ManifestReader::Item> item = reader.next()) {
    const auto* bad_line = std::get_if<ManifestReader::BadLine>(&*item);
    if (bad_line != nullptr && bad_line->is_damage)
      throw StreamError(reader.place(), bad_line->text + "; nothing was added");
    has_other_text |= bad_line != nullptr;
    if (bad_line != nullptr) continue;
    const auto* line = std::get_if<FileLine>(&std::get<Record>(*item));
    if (line == nullptr || reader.is_foreign() || !reader.is_plain())
      throw UsageError(path_,
                       "--update takes only GNU, BSD or JSON lines, in UTF-8 and not signed");
    if (!first_path) first_path = line->path;
    if (line->path == first_path) learn_from(*line, reader, chosen);
  }
  if (has_other_text && !recipe_)
    throw UsageError(path_, "it is not a manifest; nothing was added");
}

// The names are resolved as a check would, so that a file is not added again in another spelling.
void ManifestUpdate::claim_listed_files(const std::optional<std::string>& directory, Log& log) {
  ManifestSettings settings;
  settings.null_terminated = style_.null_terminated;
  settings.directory = directory;
  settings.status_only = true;
  if (recipe_) settings.algorithms = recipe_->specs;
  const Root root(directory_, Root::Absolute::as_they_are);
  ChunkStore chunks;
  Expectations expectations(settings, root, chunks, log);
  expectations.start(path_, file_);
  while (expectations.peek() != nullptr) {
    const Expectations::Item item = expectations.take();
    if (const auto* file = std::get_if<Expectation>(&item)) {
      if (file->may_be_cut && !root.status(file->path))
        throw StreamError(path_, fmt::format("its last line names no file and does not end in {}, "
                                             "so it may be cut short; nothing was added",
                                             style_.null_terminated ? "NUL" : "a newline"));
      claim(file->path);
    } else if (const auto& end = std::get<ManifestEnd>(item);
               end.is_unreadable || end.damaged_lines != 0) {
      throw StreamError(path_, "it is damaged, or mixes algorithms; nothing was added");
    }
  }
}

void ManifestUpdate::learn_from(const FileLine& line, const ManifestReader& reader,
                                const std::vector<DigestSpec>& chosen) {
  const AlgorithmCandidates candidates(chosen, file_name());
  std::vector<DigestSpec>& specs = (recipe_ ? *recipe_ : recipe_.emplace()).specs;
  for (const ListedDigest& listed : line.digests) {
    std::vector<std::string_view> names = candidates.for_digest(listed).names;
    if (const auto named = std::ranges::find_first_of(names, candidates.expected());
        named != names.end())
      names = {*named};
    if (names.size() > 1)
      throw UsageError(path_, fmt::format("its digests could be {}; say which with -a",
                                          fmt::join(names, " or ")));
    const auto given =
        names.empty() ? chosen.end()
                      : std::ranges::find(chosen, names[0],
                                          [](const DigestSpec& spec) { return name_of(spec); });
    if (names.empty() || (!chosen.empty() && given == chosen.end()))
      throw UsageError(reader.place(), chosen.empty() ? "its algorithm is not known here"
                                                      : "its algorithm is not that of -a");
    const DigestSpec spec = chosen.empty() ? spec_named(names[0]).value() : *given;
    if (std::ranges::count(specs, spec) == 0) specs.push_back(spec);
    style_.base64 |=
        spec.cut_mode != CutMode::s3_parts &&
        to_lower(reader.line()).find(to_hex(listed.digest.bytes())) == std::string::npos;
  }
  style_.format = reader.line().starts_with('{')                          ? Format::jsonl
                  : parse_gnu_line(reader.line(), style_.null_terminated) ? Format::gnu
                                                                          : Format::bsd;
  style_.gnu_flag = reader.lacks_mode_flags() ? "" : " ";
}

bool ManifestUpdate::claim(const std::string& path) {
  listed_.run("INSERT OR IGNORE INTO paths VALUES (?)",
              tidy_directory(path.starts_with('/') ? path : directory_ + "/" + path));
  return listed_.rows_changed() != 0;
}

void ManifestUpdate::copy_to(Output& output) {
  std::vector<u8> buffer(kOutputBufferBytes);
  char last = style_.line_end();
  u64 offset = 0;
  for (size_t bytes = 0; file_ && (bytes = file_->read(offset, buffer, cancellation_)) != 0;
       offset += bytes) {
    output.write(as_text(std::span(buffer).first(bytes)));
    last = static_cast<char>(buffer[bytes - 1]);
  }
  if (last != style_.line_end()) output.write(std::string(1, style_.line_end()));
}

void ManifestUpdate::require_unchanged() const {
  if (identity_now() != identity_)
    throw Error(path_, "another program has changed it meanwhile; nothing was added");
}

}  // namespace dragon
