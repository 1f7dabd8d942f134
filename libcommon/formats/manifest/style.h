// How digests and paths are spelled in a manifest or a listing.
#pragma once

#include <string>

#include "model/recipe.h"
#include "model/result_sink.h"

namespace dragon {

enum class Format { gnu, bsd, jsonl };

struct Style {
  struct Path {
    std::string text;
    bool is_escaped;  // The line must then start with a backslash.
  };

  Path path(const std::string& path) const;
  std::string digest(const DigestSpec& spec, const Digest& digest) const;
  char line_end() const { return null_terminated ? '\0' : '\n'; }

  Format format = Format::gnu;
  bool null_terminated = false;  // Paths are then escaped only on a terminal.
  bool base64 = false;
  bool terminal = false;
  std::string_view gnu_flag = " ";  // Between the blank after the digest, and the path.
  bool has_names = true;            // Otherwise a GNU line is only the digest.
};

}  // namespace dragon
