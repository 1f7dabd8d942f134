#include "cli/config/document.h"

#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/error.h"
#include "base/limits.h"
#include "base/units.h"
#include "io/line_reader.h"

namespace dragon {
namespace {

// yaml-cpp accepts these characters as text, or gives a misleading error. Null if there are none.
const char* invisible_character_error(std::string_view line) {
  const std::string_view code = line.substr(0, line.find('#'));
  const size_t first = code.find_first_not_of(" \t");
  if (first != std::string_view::npos && code.find('\t') < first)
    return "YAML is indented with spaces, and this line has a tab";
  if (code.substr(0, code.find_first_of("'\"")).find("\u00a0") != std::string_view::npos)
    return "this line has a no-break space; type a plain one, or put the value in quotes";
  const auto is_control = [](char c) { return static_cast<u8>(c) < ' ' && c != '\t'; };
  return std::ranges::any_of(line, is_control) ? "this line has a control character" : nullptr;
}

std::string read_text(const std::string& path) {
  const Cancellation never;
  LineReader lines(path == "-" ? "./-" : path, {limits::kConfigBytesMax}, never);
  std::string text;
  while (const std::optional<std::string> line = lines.next()) {
    if (const char* const cause = invisible_character_error(*line))
      throw UsageError(lines.place(), cause);
    if (text.append(*line).size() > limits::kConfigBytesMax)
      throw UsageError(path, "it is longer than " + format_size(limits::kConfigBytesMax));
    text += '\n';
  }
  return text;
}

// Limits nesting depth and the size with aliases expanded, before any document is built.
class SizeLimiter final : public YAML::EventHandler {
 public:
  explicit SizeLimiter(const std::string& path) : path_(path) {}

  // At some stray characters, such as a comma, yaml-cpp yields empty documents forever.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "a stray character is here");
    anchored_bytes_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override { add(mark, 1); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(mark, std::max<size_t>(1, anchored_bytes_[anchor]));
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    add(mark, anchored_bytes_[anchor] = 1 + value.size());
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  void add(const YAML::Mark& mark, size_t bytes) {
    if ((bytes_ += bytes) > limits::kConfigExpandedBytesMax) {
      throw UsageError(place_of(path_, mark),
                       "with its aliases written out, the file is longer than " +
                           format_size(limits::kConfigExpandedBytesMax));
    }
  }

  void open(const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == limits::kConfigDepthMax)
      throw UsageError(place_of(path_, mark), "it is nested deeper than any setting");
    open_.emplace_back(anchor, bytes_);
    add(mark, 1);
  }

  void close() {
    anchored_bytes_[open_.back().first] = bytes_ - open_.back().second;
    open_.pop_back();
  }

  const std::string& path_;
  int document_start_ = -1;
  size_t bytes_ = 0;
  std::vector<std::pair<YAML::anchor_t, size_t>> open_;  // Each with `bytes_` at its start.
  std::map<YAML::anchor_t, size_t> anchored_bytes_;
};

}  // namespace

YAML::Node load_document(const std::string& path) try {
  const std::string text = read_text(path);
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (SizeLimiter limiter(path); parser.HandleNextDocument(limiter);) {
  }
  std::vector<YAML::Node> documents;
  for (const YAML::Node& document : YAML::LoadAll(text)) {
    if (!document.IsNull()) documents.push_back(document);
  }
  if (documents.size() > 1)
    throw UsageError(place_of(path, documents[1].Mark()), "a second document begins here");
  return documents.empty() ? YAML::Node() : documents[0];
} catch (const YAML::Exception& error) {
  throw UsageError(place_of(path, error.mark), "not valid YAML: " + error.msg);
}

std::string place_of(const std::string& path, const YAML::Mark& mark) {
  return mark.is_null() ? path : path + ":" + std::to_string(mark.line + 1);
}

}  // namespace dragon
