#include "formats/manifest/manifest_writer.h"

#include <fmt/core.h>

#include "formats/json.h"

namespace dragon {

void ManifestWriter::file_done(const File& file, const FileDigests& digests) {
  if (style_.format == Format::jsonl) return write_json(file, digests);
  const Style::Path path = style_.path(file.path);
  for (size_t i = 0; i < recipe_->specs.size(); ++i) {
    const DigestSpec& spec = recipe_->specs[i];
    const std::string digest = style_.digest(spec, digests.by_spec[i]);
    line_ = path.is_escaped ? "\\" : "";
    if (style_.format == Format::bsd) {
      line_.append(tag_of(spec)).append(" (").append(path.text).append(") = ").append(digest);
    } else if (!style_.has_names) {
      line_ = digest;
    } else {
      // Without its prefix, xxhsum would take a 64-bit digest for XXH64.
      if (spec.algorithm == Algorithm::xxh3 && !style_.base64) line_ += "XXH3_";
      line_.append(digest).append(" ").append(style_.gnu_flag).append(path.text);
    }
    output_.write(line_ += style_.line_end());
  }
}

void ManifestWriter::write_json(const File& file, const FileDigests& digests) {
  line_ = fmt::format(R"({{{},"size":{},"mtime":{})", json_path_members(file.path), digests.size,
                      json_time(file.identity.modified));
  for (size_t i = 0; i < recipe_->specs.size(); ++i) {
    const DigestSpec& spec = recipe_->specs[i];
    line_ += fmt::format(R"(,"{}":"{}")", name_of(spec), style_.digest(spec, digests.by_spec[i]));
  }
  output_.write(line_ += "}\n");
}

}  // namespace dragon
