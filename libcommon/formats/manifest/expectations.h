// Turns the manifests, one after another, into what is expected of each file. One thread at a time
// may use it.
#pragma once

#include <deque>

#include "base/log.h"
#include "formats/manifest/algorithm_candidates.h"
#include "formats/manifest/manifest_reader.h"
#include "io/paths.h"

namespace dragon {

struct ManifestSettings {
  // Whether the `count`th line of a manifest with some kind of flaw gets a message of its own.
  bool names_line(u64 count) const {
    constexpr u64 kLinesMax = 10;
    return !status_only && (count <= kLinesMax || warns_of_each_line);
  }

  std::vector<std::string> manifests;
  std::vector<DigestSpec> algorithms;  // The only ones for lines that name none. Empty for any.
  u64 part_bytes = 0;                  // As in DigestSpec.
  bool null_terminated = false;
  std::optional<std::string> directory;
  std::string stripped_prefix;
  bool status_only = false;
  bool warns_of_each_line = false;
};

// Marks the end of a manifest, with its counts of files and bad lines.
struct ManifestEnd {
  std::string name;
  bool is_unreadable = false;
  u64 files = 0;
  u64 damaged_lines = 0;
  u64 skipped_lines = 0;
  bool lists_objects = false;
};

class Expectations {
 public:
  using Item = std::variant<Expectation, ManifestEnd>;

  Expectations(const ManifestSettings& settings, const Root& root, ChunkStore& chunks, Log& log)
      : settings_(settings), root_(root), chunks_(chunks), log_(log) {}

  // Begins with a manifest that is open already, and may have been read before. Throws Error.
  void start(const std::string& name, std::shared_ptr<InputFile> file);

  // The next item, which stays until take(). Null at the end.
  Item* peek();
  Item take();

  // Whether the manifest that is being read is a regular file.
  bool is_at_hand() const { return file_ && file_->is_regular_file(); }

  // For any thread: makes peek() throw instead of waiting for input.
  void cancel() const { cancellation_.cancel(); }

 private:
  void open(const std::string& name);
  void read_more();
  void add(FileLine line);
  void add(const ListingStart& start) { listing_ = {start.spec, chunks_.size()}; }
  void add(const ChunkLine& chunk);
  void add(const ListedFile& file);
  void add(const ListingEnd& /*end*/) {}
  void note_bad_line(const ManifestReader::BadLine& bad_line);
  void refuse_foreign_layout();
  std::string why_no_algorithm_fits(const ListedDigest& listed) const;
  std::vector<u64> part_sizes_for(const std::string& path, u64 parts) const;
  bool names_unlisted_file(std::string_view line);
  std::string path_for(const std::string& name) const;
  bool exists(const std::string& name) const;
  std::string name_for(const std::string& listed);
  std::string locate(const std::string& name);

  const ManifestSettings& settings_;
  const Root& root_;
  ChunkStore& chunks_;
  Log& log_;
  Cancellation cancellation_;
  size_t manifests_opened_ = 0;
  std::shared_ptr<InputFile> file_;
  std::optional<ManifestReader> reader_;
  std::shared_ptr<Manifest> manifest_;
  std::optional<AlgorithmCandidates> candidates_;
  NameRules names_;
  std::string base_;  // What relative names start from: for a bag, its directory.
  ManifestEnd counts_;
  u64 notices_ = 0;
  ExpectedChunks listing_;
  std::deque<Item> ready_;
};

}  // namespace dragon
