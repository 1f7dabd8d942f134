#include "formats/manifest/expectations.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/manifest/bad_lines.h"
#include "formats/manifest/manifest_name.h"

namespace dragon {
namespace {

std::optional<size_t> digest_bytes_of(std::string_view name) {
  const std::optional<DigestSpec> spec = spec_named(name);
  return spec ? std::optional(spec->info().digest_bytes) : std::nullopt;
}

// Every algorithm that a line may be in. Among those of one length, the likelier comes first, and
// one that is not ranked here comes last.
const std::vector<std::string_view>& known_names() {
  static const std::vector<std::string_view> known = [] {
    std::vector<std::string_view> names{"sha256", "blake3", "dropbox",   "md5",  "xxh128", "crc32",
                                        "crc32c", "xxh32",  "crc64nvme", "xxh3", "xxh64"};
    for (const std::string_view name : digest_names()) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
    return names;
  }();
  return known;
}

// Those of known_names() whose digests have this length.
const std::vector<std::string_view>& names_with_length(size_t digest_bytes) {
  static const auto by_length = [] {
    std::array<std::vector<std::string_view>, kernels::kDigestBytesMax + 1> names;
    for (const std::string_view name : known_names())
      names.at(digest_bytes_of(name).value()).push_back(name);
    return names;
  }();
  return by_length.at(digest_bytes);
}

std::string hint_in(const std::string& file_name) {
  const std::string name = to_lower(file_name);
  if (name.starts_with("b3") || name.find(".b3") != std::string::npos) return "blake3";
  std::string_view longest;
  for (const std::string_view known : known_names()) {
    if (name.find(known) != std::string::npos && known.size() > longest.size()) longest = known;
  }
  return std::string(longest);
}

}  // namespace

// A file's digests may be on several lines, so it is ready only when something else follows it.
Expectations::Item* Expectations::peek() {
  while (reader_ ? ready_.size() < 2
                 : ready_.empty() && manifests_opened_ < settings_.manifests.size()) {
    try {
      reader_ ? read_more() : open(settings_.manifests[manifests_opened_++]);
    } catch (const Error& error) {
      log_.message(error.what());
      counts_.is_unreadable = true;
      reader_.reset();
      ready_.emplace_back(counts_);
    }
  }
  return ready_.empty() ? nullptr : &ready_.front();
}

Expectations::Item Expectations::take() {
  Item item = std::move(ready_.front());
  ready_.pop_front();
  return item;
}

void Expectations::open(const std::string& name) {
  counts_ = {name};
  start(name, std::make_shared<InputFile>(name, InputFile::Passes::several));
}

void Expectations::start(const std::string& name, std::shared_ptr<InputFile> file) {
  notices_ = 0;
  file_ = std::move(file);
  reader_.emplace(file_, settings_.null_terminated, cancellation_);
  counts_.name = reader_->name();
  const std::string directory = name.substr(0, name.rfind('/') + 1);
  const std::string file_name = name.substr(directory.size());
  hint_ = hint_in(file_name);
  const bool is_bag =
      (file_name.starts_with("manifest-") || file_name.starts_with("tagmanifest-")) &&
      ::access((directory + "bagit.txt").c_str(), F_OK) == 0;
  bag_ = is_bag ? std::optional(settings_.directory ? "" : directory) : std::nullopt;

  std::vector<std::string> algorithms;
  for (const DigestSpec& spec : settings_.algorithms) algorithms.emplace_back(name_of(spec));
  if (algorithms.empty()) algorithms = algorithms_named_by(file_name);
  manifest_ = std::make_shared<Manifest>(std::move(algorithms), file_,
                                         ManifestIndex::Format{settings_.null_terminated, is_bag},
                                         cancellation_);
}

void Expectations::read_more() {
  std::optional<ManifestReader::Item> item = reader_->next();
  if (!item) {
    reader_.reset();
    ready_.emplace_back(counts_);
  } else if (auto* record = std::get_if<Record>(&*item)) {
    std::visit([&](auto& kind) { add(std::move(kind)); }, *record);
  } else if (const auto& bad_line = std::get<ManifestReader::BadLine>(*item);
             bad_line.is_damage || !names_unlisted_file(reader_->line())) {
    note_bad_line(bad_line);
  } else {
    note_bad_line({true, "the line names a file, but no digest"});
  }
}

void Expectations::add(FileLine line) {
  std::vector<ExpectedDigest> digests;
  for (const ListedDigest& listed : line.digests) {
    digests.push_back({listed.digest, names_for(listed), listed.name.empty()});
    digests.back().is_hinted = std::ranges::count(digests.back().names, hint_) != 0;
    if (!digests.back().names.empty()) continue;
    const bool is_unknown = !listed.name.empty() && !digest_bytes_of(listed.name);
    return note_bad_line(
        {true, is_unknown
                   ? "the algorithm " + listed.name + " is not known here"
                   : "the digest is damaged: no algorithm that it could be in has that length"});
  }
  if (bag_) line.path = from_bagit(line.path);
  auto* const last = ready_.empty() ? nullptr : std::get_if<Expectation>(&ready_.back());
  const auto is_other_algorithm = [&](const ExpectedDigest& known) {
    return !known.is_guess && known.names != digests[0].names;
  };
  if (last != nullptr && last->name == line.path && !last->chunks && !digests[0].is_guess &&
      std::ranges::all_of(last->digests, is_other_algorithm)) {
    last->digests.insert(last->digests.end(), digests.begin(), digests.end());
    return;
  }
  ++counts_.files;
  ready_.emplace_back(Expectation{manifest_,
                                  line.path,
                                  locate(line.path),
                                  std::move(digests),
                                  {},
                                  reader_->was_unterminated()});
}

void Expectations::add(const ChunkLine& chunk) {
  const u64 index = chunks_.add({chunk.offset, chunk.length, chunk.digest.storage});
  if (chunk.offset == 0) listing_.first = index;
}

void Expectations::add(const ListedFile& file) {
  if (!file.is_ok)
    return note_bad_line({true, file.path + " could not be read when the listing was made"});
  ++counts_.files;
  listing_.count = file.size == 0 ? 0 : chunks_.size() - listing_.first;
  ready_.emplace_back(Expectation{manifest_, file.path, locate(file.path), {}, listing_});
}

void Expectations::note_bad_line(const ManifestReader::BadLine& bad_line) {
  const u64 count = ++(bad_line.is_damage ? counts_.damaged_lines : counts_.skipped_lines);
  if (settings_.names_line(count))
    log_.message(reader_->place(), bad_line.text + (bad_line.is_damage ? "" : ", and is skipped"));
}

std::vector<std::string_view> Expectations::names_for(const ListedDigest& listed) const {
  const std::vector<std::string_view>& possible = names_with_length(listed.digest.size);
  std::vector<std::string_view> names;
  names.reserve(possible.size());
  for (const std::string_view name : possible) {
    const bool is_s3 = name.starts_with("s3");
    const bool was_chosen =
        std::ranges::count(settings_.algorithms, name,
                           [](const DigestSpec& spec) { return name_of(spec); }) != 0;
    // Without a count of parts, an S3 digest is the plain one.
    const bool is_wanted = !listed.name.empty()            ? name == listed.name
                           : !settings_.algorithms.empty() ? was_chosen
                                                           : is_s3 == (listed.digest.s3_parts != 0);
    if (is_wanted) names.insert(name == hint_ ? names.begin() : names.end(), name);
  }
  return names;
}

// Whether a line that looks like a title names an existing file that the manifest does not list.
bool Expectations::names_unlisted_file(std::string_view line) {
  const std::string name(possible_name_in(line));
  if (name.empty()) return false;
  const File file{path_for(name), path_for(name).size()};
  const std::optional<struct stat> status = root_.status(file.path);
  return status && S_ISREG(status->st_mode) &&
         !is_same_file(file, root_, file_->descriptor().get()) && !manifest_->index.lists(name);
}

std::string Expectations::path_for(const std::string& name) const {
  const bool is_absolute = name.starts_with('/');
  return is_absolute && settings_.directory ? "." + name
         : is_absolute || !bag_             ? name
                                            : *bag_ + name;
}

std::string Expectations::locate(const std::string& name) {
  const auto exists = [&](const std::string& spelling) {
    try {
      return static_cast<bool>(root_.open(path_for(spelling), O_PATH | O_NOFOLLOW));
    } catch (const InputError& error) {
      return !error.is_absence();
    }
  };
  const auto may_differ = [](char c) { return c == '\\' || static_cast<u8>(c) >= 0x80; };
  const bool has_blank_end = name.ends_with(' ') || name.ends_with('\t') || name.starts_with(' ');
  if ((!has_blank_end && std::ranges::none_of(name, may_differ)) || exists(name))
    return path_for(name);

  std::string tidy = name.substr(0, name.find_last_not_of(" \t") + 1);
  tidy.erase(0, tidy.find_first_not_of(' '));
  std::ranges::replace(tidy, '\\', '/');
  for (const std::string& other : {tidy, in_unicode_form(tidy, UnicodeForm::composed),
                                   in_unicode_form(tidy, UnicodeForm::decomposed)}) {
    if (other.empty() || !exists(other) || !manifest_->index.substitute(other, name)) continue;
    if (settings_.names_line(++notices_))
      log_.message(name, "there is no such name, so " + other + " is checked" +
                             (other == tidy ? "" : ", which is the same in another Unicode form"));
    return path_for(other);
  }
  return path_for(name);
}

}  // namespace dragon
