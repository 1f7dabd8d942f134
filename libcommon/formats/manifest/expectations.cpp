#include "formats/manifest/expectations.h"

#include <fcntl.h>

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "formats/manifest/bad_lines.h"
#include "formats/manifest/foreign_layout.h"
#include "formats/manifest/part_sizes.h"

namespace dragon {
namespace {

NameRules::Bag kind_of_bag(const std::string& directory, const std::string& file_name) {
  if (!file_name.starts_with("manifest-") && !file_name.starts_with("tagmanifest-"))
    return NameRules::Bag::none;
  std::ifstream declaration(directory + "bagit.txt");
  if (!declaration) return NameRules::Bag::none;
  std::array<char, 64> start{};
  declaration.read(start.data(), start.size() - 1);
  return std::string_view(start.data()).find("Version: 0.") != std::string_view::npos
             ? NameRules::Bag::before_rfc
             : NameRules::Bag::rfc;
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
  names_ = {kind_of_bag(directory, file_name), settings_.stripped_prefix};
  base_ = names_.bag != NameRules::Bag::none && !settings_.directory ? directory : "";
  manifest_ = std::make_shared<Manifest>(
      candidates_.emplace(settings_.algorithms, file_name).expected(), file_,
      ManifestIndex::Format{settings_.null_terminated, names_}, cancellation_);
  counts_.lists_objects = manifest_->lists_objects = reader_->lists_objects();
  refuse_foreign_layout();
}

void Expectations::refuse_foreign_layout() {
  ManifestReader first_lines(file_, settings_.null_terminated, cancellation_);
  std::optional<std::string> layout;
  try {
    layout = foreign_layout_of(first_lines, [&](const std::string& listed) -> std::optional<u64> {
      const std::string name = names_.name_for(listed);
      if (const std::optional<struct stat> status = root_.status(path_for(name)))
        return status->st_size;
      return errno != ENAMETOOLONG && exists(name) ? std::optional<u64>(0) : std::nullopt;
    });
  } catch (const StreamError&) {
    return;  // The check's own reading stops at the same line, and reports it.
  }
  if (layout)
    throw Error(file_->name(), "DRAGON does not read this layout, " + *layout +
                                   "; give it lines of the form DIGEST  NAME");
}

void Expectations::read_more() {
  std::optional<ManifestReader::Item> item = reader_->next();
  if (!item) {
    reader_.reset();
    ready_.emplace_back(counts_);
  } else if (auto* record = std::get_if<Record>(&*item)) {
    std::visit([&](auto& kind) { add(std::move(kind)); }, *record);
  } else if (const auto& bad_line = std::get<ManifestReader::BadLine>(*item);
             !bad_line.path.empty()) {
    if (!manifest_->index.lists(names_.name_for(bad_line.path))) note_bad_line(bad_line);
  } else if (bad_line.is_damage || !names_unlisted_file(reader_->line())) {
    note_bad_line(bad_line);
  } else {
    note_bad_line({true, "the line names a file, but no digest"});
  }
}

void Expectations::add(FileLine line) {
  line.path = name_for(line.path);
  const std::string path = locate(line.path);
  if (const bool is_bag = names_.bag != NameRules::Bag::none;
      (is_bag || reader_->lists_objects()) &&
      (leaves_directory(line.path) || leaves_directory(path.substr(base_.size()))))
    return note_bad_line({true, line.path + " leaves the " + (is_bag ? "bag" : "directory")});
  std::vector<ExpectedDigest> digests;
  for (const ListedDigest& listed : line.digests) {
    ExpectedDigest& digest = digests.emplace_back(candidates_.value().for_digest(listed));
    if (digest.names.empty()) return note_bad_line({true, why_no_algorithm_fits(listed)});
    if (listed.digest.s3_parts > 1)
      digest.part_sizes = part_sizes_for(path, listed.digest.s3_parts);
  }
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
  ready_.emplace_back(
      Expectation{manifest_, line.path, path, std::move(digests), {}, reader_->was_unterminated()});
}

void Expectations::add(const ChunkLine& chunk) {
  const u64 index = chunks_.add({chunk.offset, chunk.length, chunk.digest.storage});
  if (chunk.offset == 0) listing_.first = index;
}

void Expectations::add(const ListedFile& file) {
  if (!file.is_ok)
    return note_bad_line({true, file.path + " could not be read when the listing was made"});
  ++counts_.files;
  const std::string name = name_for(file.path);
  listing_.count = file.size == 0 ? 0 : chunks_.size() - listing_.first;
  ready_.emplace_back(Expectation{manifest_, name, locate(name), {}, listing_});
}

void Expectations::note_bad_line(const ManifestReader::BadLine& bad_line) {
  const u64 count = ++(bad_line.is_damage ? counts_.damaged_lines : counts_.skipped_lines);
  if (settings_.names_line(count))
    log_.message(reader_->place(), bad_line.text + (bad_line.is_damage ? "" : ", and is skipped"));
}

std::string Expectations::why_no_algorithm_fits(const ListedDigest& listed) const {
  if (!listed.name.empty() && !spec_named(listed.name))
    return "the algorithm " + listed.name + " is not known here";
  if (std::ranges::count(manifest_->algorithms, "blake2b") != 0 && listed.name.empty())
    return "BLAKE2b of another length than 512 bits, as from b2sum -l, is not known here";
  return "the digest is damaged: no algorithm that it could be in has that length";
}

// --part-size is not tried on a file that it does not cut into so many parts.
std::vector<u64> Expectations::part_sizes_for(const std::string& path, u64 parts) const {
  const std::optional<struct stat> status = root_.status(path);
  const u64 bytes = status && S_ISREG(status->st_mode) ? status->st_size : 0;
  const u64 given = settings_.part_bytes;
  if (given != 0 && (bytes == 0 || divide_up(bytes, given) == parts)) return {given};
  return likely_part_sizes(bytes, parts);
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

// An object may be called `-`, which in any other manifest is standard input.
std::string Expectations::path_for(const std::string& name) const {
  if (name.starts_with('/')) return settings_.directory ? "." + name : name;
  return name == "-" && counts_.lists_objects ? "./-" : base_ + name;
}

bool Expectations::exists(const std::string& name) const try {
  return static_cast<bool>(root_.open(path_for(name), O_PATH | O_NOFOLLOW));
} catch (const InputError& error) {
  return !error.is_absence();
}

// Where tools disagree on what a line means, the file that exists decides.
std::string Expectations::name_for(const std::string& listed) {
  const ManifestReader& reader = reader_.value();
  if (reader.is_sidecar())
    return settings_.directory ? listed.substr(listed.rfind('/') + 1) : listed;
  const std::string name = names_.name_for(listed);
  const bool may_have_flag =
      reader.lacks_mode_flags() && listed.size() > 1 && listed.find_first_of(" *") == 0;
  const std::string other = names_.bag != NameRules::Bag::none ? names_.other_name_for(listed)
                            : may_have_flag                    ? names_.name_for(listed.substr(1))
                                                               : name;
  return other != name && !exists(name) && exists(other) && manifest_->index.substitute(other, name)
             ? other
             : name;
}

std::string Expectations::locate(const std::string& name) {
  const std::vector<std::string> others = look_alikes_of(name, settings_.directory.has_value());
  if (others.empty() || exists(name)) return path_for(name);
  for (const std::string& other : others) {
    if (!exists(other) || !manifest_->index.substitute(other, name)) continue;
    if (settings_.names_line(++notices_))
      log_.message(
          name, "there is no such name, so " + other + " is checked" +
                    (other == others.front() ? "" : ", which is the same in another Unicode form"));
    return path_for(other);
  }
  return path_for(name);
}

}  // namespace dragon
