#include "formats/manifest/name_rules.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"

namespace dragon {
namespace {

// The RFC allows any number of blanks before a path.
std::string from_bagit(std::string name, bool encodes_percent) {
  name.erase(0, name.find_first_not_of(" \t"));
  for (size_t at = 0; (at = name.find('%', at)) != std::string::npos; ++at) {
    const std::string code = to_lower(name.substr(at + 1, 2));
    if (code == "0a" || code == "0d" || (code == "25" && encodes_percent))
      name.replace(at, 3, from_hex(code).value());
  }
  return name;
}

// Of a Windows path that has been given slashes: `E:`, `//?/E:` or `//server/share`.
size_t windows_root_bytes(std::string_view path) {
  const size_t drive = path.starts_with("//?/") ? 4 : 0;
  if (path.size() > drive + 2 && std::isalpha(static_cast<u8>(path[drive])) != 0 &&
      path.substr(drive + 1, 2) == ":/")
    return drive + 2;
  const size_t share = path.starts_with("//") ? path.find('/', 2) : std::string_view::npos;
  const size_t end = share != std::string_view::npos ? path.find('/', share + 1) : share;
  return end != std::string_view::npos ? end : 0;
}

}  // namespace

std::string NameRules::name_for(std::string listed) const {
  if (bag != Bag::none) listed = from_bagit(std::move(listed), bag == Bag::rfc);
  if (prefix.empty() || !listed.starts_with(prefix)) return listed;
  const size_t rest = listed.find_first_not_of("/\\", prefix.size());
  return rest != std::string::npos ? listed.substr(rest) : listed;
}

std::string NameRules::other_name_for(const std::string& listed) const {
  return NameRules{bag == Bag::rfc ? Bag::before_rfc : Bag::rfc, prefix}.name_for(listed);
}

std::vector<std::string> look_alikes_of(const std::string& name, bool drops_root) {
  const auto may_differ = [](char c) { return c == '\\' || static_cast<u8>(c) >= 0x80; };
  const bool has_blank_end = name.ends_with(' ') || name.ends_with('\t') || name.starts_with(' ');
  const bool has_drive = drops_root && name.find(":/") == 1;
  if (!has_blank_end && !has_drive && std::ranges::none_of(name, may_differ)) return {};

  std::string tidy = name.substr(0, name.find_last_not_of(" \t") + 1);
  tidy.erase(0, tidy.find_first_not_of(' '));
  std::ranges::replace(tidy, '\\', '/');
  if (const size_t root = drops_root ? windows_root_bytes(tidy) : 0; root != 0)
    tidy.erase(0, root + 1);
  if (tidy.empty()) return {};
  return {tidy, in_unicode_form(tidy, UnicodeForm::composed),
          in_unicode_form(tidy, UnicodeForm::decomposed)};
}

bool leaves_directory(const std::string& path) {
  if (path.find("..") == std::string::npos) return path.starts_with('/');
  const std::filesystem::path normal = std::filesystem::path(path).lexically_normal();
  return normal.is_absolute() || *normal.begin() == "..";
}

}  // namespace dragon
