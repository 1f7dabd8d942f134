#include "tools/audit/import.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/io_watchdog.h"
#include "tools/audit/running_digest.h"

namespace dragon::audit {
namespace {

// The lines that survey() looks at, and of their files the smallest, which it may read.
constexpr size_t kSurveyedLines = 1000;
constexpr size_t kTrialFiles = 8;

// A file of any size can be read over several runs only in these algorithms.
bool is_resumable(const DigestSpec& spec) {
  return spec.cut_mode == CutMode::whole && spec.info().digest_bytes > sizeof(u64) &&
         spec.info().parallelism != Parallelism::library;
}

std::string digest_of_listing(const ExpectedChunks& listing, const ChunkStore& store) {
  RunningDigest digest;
  for (u64 done = 0; done < listing.count;) {
    for (const Chunk& chunk : store.read(listing.first + done, listing.count - done)) {
      digest.add(std::span(chunk.digest).first(listing.spec.info().digest_bytes));
      ++done;
    }
  }
  return digest.finish();
}

}  // namespace

// A pipe has no time of its own. With the present, no mismatch passes for an edit.
Importer::Importer(ManifestSettings reading, const AuditSettings& settings, Log& log)
    : reading_(std::move(reading)),
      settings_(settings),
      log_(log),
      file_(std::make_shared<InputFile>(reading_.manifests.at(0), InputFile::Passes::several)),
      time_(file_->is_regular_file() ? identity_of(status_of(file_->descriptor())).modified
                                     : timestamp_of(milliseconds_now())),
      root_spellings_{tidy_directory(settings.root),
                      tidy_directory(Root().real_path(settings.root).value_or(settings.root))} {}

DigestSpec Importer::algorithm() {
  survey();
  return likeliest_ && likeliest_->cut_mode == CutMode::whole ? *likeliest_ : DigestSpec();
}

void Importer::import_into(Ledger& ledger, i64 now) {
  const std::string digest = manifest_digest();
  if (ledger.database().query("SELECT 1 FROM imports WHERE manifest_digest = ?", digest).next())
    return;
  survey();
  Database seen("CREATE TABLE lines (path BLOB PRIMARY KEY, algorithm BLOB, digest BLOB)");
  u64 files = 0;
  const u64 outside = read_lines(base_.value(), false, [&](Line line) {
    apply_known_algorithm(line.imported);
    const std::string_view algorithm = name_of(line.imported.specs[0]);
    if (seen.query("SELECT 1 FROM lines WHERE path = ? AND algorithm = ? AND digest != ?",
                   line.path, algorithm, line.imported.digest)
            .next())
      throw Error(file_->name(), "it has two digests for " + line.path + "; nothing was imported");
    seen.run("REPLACE INTO lines VALUES (?, ?, ?)", line.path, algorithm, line.imported.digest);
    ++files;
    Entry entry = ledger.find(line.path).value_or(Entry{.path = line.path, .verified = now});
    const bool is_news = entry.good.digest != line.imported.digest &&
                         !(entry.imported && time_ < entry.imported->manifest_time);
    if (!is_news) return true;
    entry.imported = std::move(line.imported);
    if (entry.pending == Pending::nothing && !is_absent(entry)) entry.pending = Pending::reading;
    ledger.put(entry);
    return true;
  });
  if (files == 0) throw Error(file_->name(), "it has no digest of a file under " + settings_.root);
  if (outside != 0)
    log_.message(file_->name(), fmt::format("left out, as they are not under {}: {}",
                                            settings_.root, counted(outside, "file")));
  ledger.database().put("INSERT INTO imports VALUES (?, ?)", digest);
}

u64 Importer::read_lines(const std::string& base, bool quiet, const OnLine& on_line) {
  ManifestSettings settings = reading_;
  settings.manifests.clear();
  settings.status_only = quiet;
  const Root root(base, Root::Absolute::as_they_are);
  ChunkStore chunks;
  Expectations expectations(settings, root, chunks, log_);
  expectations.start(reading_.manifests[0], file_);
  u64 outside = 0;
  while (expectations.peek() != nullptr) {
    const Expectations::Item item = expectations.take();
    if (const auto* end = std::get_if<ManifestEnd>(&item)) {
      if (end->is_unreadable || (!quiet && end->damaged_lines != 0))
        throw Error(file_->name(), "it is damaged or incomplete; nothing was imported");
      continue;
    }
    const auto& expected = std::get<Expectation>(item);
    std::optional<std::string> path = beneath_root(base, expected.path);
    if (!path) {
      ++outside;
    } else if (!on_line({std::move(*path), import_of(expected, chunks)})) {
      break;
    }
  }
  return outside;
}

std::optional<std::string> Importer::beneath_root(const std::string& base,
                                                  const std::string& name) const {
  const std::string path = tidy_directory(name.starts_with('/') ? name : base + "/" + name);
  for (const std::string& root : root_spellings_) {
    if (is_beneath(path, root)) return path.substr(root.size() + 1);
  }
  return {};
}

// Of several digests of one file it takes one: the longest that can be resumed, or else the
// longest.
Import Importer::import_of(const Expectation& expected, const ChunkStore& chunks) const {
  if (expected.chunks)
    return {time_, digest_of_listing(*expected.chunks, chunks), {expected.chunks->spec}};
  const ExpectedDigest& best =
      *std::ranges::max_element(expected.digests, {}, [](const ExpectedDigest& digest) {
        return std::pair(is_resumable(spec_named(digest.names[0]).value()), digest.digest.size);
      });
  Import imported{time_, std::string(as_text(best.digest.bytes())), {}};
  for (const std::string_view name : best.names) {
    for (const DigestSpec& spec : best.specs_for(name)) imported.specs.push_back(spec);
  }
  imported.is_guess = imported.specs.size() > 1;
  return imported;
}

std::string Importer::manifest_digest() {
  RunningDigest digest;
  std::vector<u8> buffer(kOutputBufferBytes);
  const Cancellation never;
  u64 offset = 0;
  for (size_t bytes = 0; (bytes = file_->read(offset, buffer, never)) != 0; offset += bytes)
    digest.add(std::span(buffer).first(bytes));
  return digest.finish();
}

// Names may start from the current directory, as for dragon-hash -c, from the root, or from the
// manifest's own directory. The one that leads to the most files is taken.
void Importer::survey() {
  if (base_) return;
  const std::string& name = reading_.manifests[0];
  std::vector<std::pair<u64, Line>> best;  // With the files' sizes.
  std::pair<size_t, size_t> best_score;
  for (const std::string& directory :
       {std::string("."), settings_.root, name.substr(0, name.rfind('/') + 1) + "."}) {
    const std::string base = tidy_directory(directory) + "/";
    std::vector<std::pair<u64, Line>> found;
    size_t lines = 0;
    read_lines(base, true, [&](Line line) {
      if (!likeliest_) likeliest_ = line.imported.specs[0];
      const std::string path = settings_.prefix() + line.path;
      const WatchedCall call(path);
      if (const auto status = Root().plain_file_status(path))
        found.emplace_back(status->st_size, std::move(line));
      return ++lines < kSurveyedLines;
    });
    if (const std::pair score(found.size(), lines); !base_ || score > best_score) {
      base_ = base;
      best_score = score;
      best = std::move(found);
    }
  }
  find_algorithms(std::move(best));
}

// Untagged digests of one length look alike, so it reads the smallest files until one matches.
void Importer::find_algorithms(std::vector<std::pair<u64, Line>> sample) {
  std::erase_if(sample, [](const auto& sized) { return !sized.second.imported.is_guess; });
  std::ranges::stable_sort(sample, {}, [](const auto& sized) { return sized.first; });
  sample.resize(std::min(sample.size(), kTrialFiles));
  if (sample.empty()) return;
  Engine engine(settings_.workers, AlgorithmSet().set(),
                storage_for({.directory = current_directory()}, settings_.workers), log_);
  for (auto& [size, line] : sample) {
    apply_known_algorithm(line.imported);
    if (!line.imported.is_guess || settings_.is_time_up()) continue;
    const auto recipe = std::make_shared<const Recipe>(Recipe{line.imported.specs});
    FileSource source({.operands = {settings_.prefix() + line.path},
                       .walk = {.earlier_operand_bytes = settings_.prefix().size()}});
    const auto note_match = [&, &digest = line.imported.digest](const FileResult& result) {
      for (size_t i = 0; result.digests() != nullptr && i < recipe->specs.size(); ++i) {
        if (as_text(result.digests()->by_spec[i].bytes()) == digest)
          known_.push_back(recipe->specs[i]);
      }
    };
    run_job(engine, {.source = source,
                     .sink = note_match,
                     .recipe = recipe,
                     .logs_failures = false,
                     .deadline = settings_.deadline()});
  }
  if (!known_.empty()) likeliest_ = known_.front();
}

void Importer::apply_known_algorithm(Import& imported) const {
  const auto known = std::ranges::find_first_of(imported.specs, known_);
  if (known == imported.specs.end()) return;
  std::rotate(imported.specs.begin(), known, known + 1);
  imported.is_guess = false;
}

}  // namespace dragon::audit
