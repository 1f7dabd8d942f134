#include "formats/manifest/style.h"

#include "base/text.h"

namespace dragon {

Style::Path Style::path(const std::string& path) const {
  std::string text = null_terminated && !terminal ? path : escape_line(path);
  if (terminal) text = escape_controls(text);
  const bool is_escaped = text.size() != path.size();
  return {std::move(text), is_escaped};
}

std::string Style::digest(const DigestSpec& spec, const Digest& digest) const {
  // S3 shows a checksum only in base64, and an ETag only in hex.
  const bool as_base64 =
      spec.cut_mode == CutMode::s3_parts ? spec.algorithm != Algorithm::md5 : base64;
  std::string text = as_base64 ? to_base64(digest.bytes()) : to_hex(digest.bytes());
  if (digest.s3_parts != 0) text += "-" + std::to_string(digest.s3_parts);
  return text;
}

}  // namespace dragon
