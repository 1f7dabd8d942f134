#include "tools/diff/location.h"

#include "base/error.h"

namespace dragon::diff {

Location Location::parse(const std::string& text) {
  if (text.empty()) throw UsageError("''", "the path is empty");
  const std::string start = text.substr(0, text.find('/'));
  // An IPv6 address is in brackets, and has colons of its own.
  const bool has_brackets = start.starts_with('[') || start.find("@[") < start.find(':');
  const size_t colon = start.find(':', has_brackets ? start.find(']') : 0);
  if (colon == std::string::npos) return {text, {}, text};

  constexpr const char* kUsage =
      "a side is PATH or [USER@]HOST:PATH; put ./ before a local name that has a colon";
  std::string path = text.substr(colon + 1);
  const bool is_url = path.starts_with("//") && (start == "ssh:" || start == "rsync:");
  if (is_url || path.starts_with(':')) throw UsageError(text, kUsage);
  // The program starts in the home directory, and no shell sees the path.
  if (path == "~" || path.starts_with("~/")) path[0] = '.';
  try {
    return {text, net::Address::parse(text, "ssh://" + text.substr(0, colon)),
            path.empty() ? "." : path};
  } catch (const UsageError&) {
    throw UsageError(text, kUsage);
  }
}

}  // namespace dragon::diff
