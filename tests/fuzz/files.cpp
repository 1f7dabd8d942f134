// The fuzz targets for stored files (manifests, listings, indexes, configuration) and typed values.
#include <nlohmann/json.hpp>

#include <cstring>
#include <filesystem>

#include "base/checksum.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/text.h"
#include "cli/worker_options.h"
#include "formats/json.h"
#include "formats/manifest/expectations.h"
#include "formats/manifest/manifest_update.h"
#include "formats/manifest/merge.h"
#include "fuzz/fuzz.h"
#include "io/mounts.h"
#include "tools/analyze/analysis.h"
#include "tools/analyze/formats.h"
#include "tools/dashboard/site.h"
#include "tools/diff/location.h"
#include "tools/probe/threshold.h"

namespace dragon::fuzz {
namespace {

bool has_null_ends(Input input) { return !input.empty() && input.back() == 0 && input[0] < 0x80; }

void present(const analyze::Findings& findings) {
  Output nowhere("/dev/null");
  write_text(findings, nullptr, nowhere);
  write_json(findings, nullptr, nowhere);
  as_svg(findings);
}

}  // namespace

// The files that it names are not read: they could be anything on this machine.
void manifest(Input input) {
  static const std::array<std::string, 4> kNames{"sums", "sums.sfv", "manifest-md5.txt", "b3sums"};
  const std::string& name = kNames[input.size() % kNames.size()];
  std::error_code exists;
  std::filesystem::create_symlink(put_on_standard_input(input), name, exists);
  Log log("fuzz");
  try {
    const ManifestUpdate update(name, has_null_ends(input), {}, {}, log);
  } catch (const Error&) {
    // --check reads more kinds of manifest than --update does.
  }
  const ManifestSettings settings{.manifests = {name}, .null_terminated = has_null_ends(input)};
  const Root root;
  ChunkStore chunks;
  for (Expectations expected(settings, root, chunks, log); expected.peek() != nullptr;)
    expected.take();
  Output nowhere("/dev/null");
  merge_manifests({{name}, has_null_ends(input)}, nowhere, log);
}

void listing(Input input) {
  put_on_standard_input(input);
  Log log("fuzz");
  analyze::Analysis analysis({one_thread(), limits::kIndexBytesMin}, {[](const Progress&) {}}, log);
  analysis.read_listing(has_null_ends(input));
  present(analysis.conclude());
}

void saved_index(Input input) {
  Bytes bytes(input.begin(), input.end());
  if (bytes.size() > sizeof(u32)) {
    const u32 sum = checksum(input.first(input.size() - sizeof sum));
    std::memcpy(&bytes[bytes.size() - sizeof sum], &sum, sizeof sum);
  }
  const analyze::SavedIndex saved(put_on_standard_input(bytes));
  analyze::Findings findings;
  for (const DigestSpec& spec : saved.specs()) {
    analyze::DedupEstimator estimator(spec, limits::kIndexBytesMin, kernels::SimdLevel::portable,
                                      1);
    for (size_t at = 0; at + 16 <= std::min<size_t>(input.size(), 256); at += 4)
      estimator.add(analyze::Key::of(input.subspan(at, 16)), 512, 512);
    estimator.keep_file("f");
    findings.results.push_back(estimator.conclude(saved.mark_in(estimator)));
  }
  present(findings);
}

void config(Input input) {
  WorkerOptions options;
  options.remote.config = put_on_standard_input(input);
  options.resolve();
}

void values(Input input) {
  const std::string text(as_text(input));
  if (const auto size = parse_size(text))
    insist(parse_size(format_size(*size)) == size, "a size reads back");
  if (const auto time = parse_duration(text))
    insist(ticks(*time) >= Clock::duration(), "a duration fits the clock");
  if (const auto number = parse_decimal(text)) insist(*number >= 0, "a number has no sign");
  if (const auto spec = with_chunking({}, text))
    insist(with_chunking({}, chunking_of(*spec)) == spec, "a chunking reads back");
  if (const auto bytes = from_hex(text))
    insist(to_hex(as_bytes(*bytes)) == to_lower(text), "hex reads back");
  insist(from_base64(to_base64(input)).value_or("") == text, "base64 reads back");
  from_base64(text);
  parse_digest(text);
  unescape_line(text);
  const std::string shown = escape_controls(escape_line(text));
  insist(is_utf8(shown) && unescape_line(shown) == text, "an escaped name reads back");
  insist(nlohmann::json::accept("{" + json_path_members(text) + "}"), "a name is valid JSON");
  net::Network::parse(text);
  if (const auto threshold = probe::Threshold::parse(text)) threshold->text();
  dashboard::is_local_host(text, "host");
  nearest_to(text, {"chunks", "check"});
  const MountTable mounts = MountTable::read(put_on_standard_input(input));
  if (const Mount* mount = mounts.containing("/a/b"))
    insist(std::string_view("/a/b").starts_with(mount->point), "a mount leads to its path");
  try {
    insist(diff::Location::parse(text).text == text, "a side keeps its text");
  } catch (const UsageError&) {
    // It may still be a server's address.
  }

  const net::Address address = net::Address::parse("address", text);
  try {
    insist(net::Address::parse("address", address.text()).text() == address.text(),
           "an address reads back");
  } catch (const Error&) {
    insist(false, "an address that is shown can be typed");
  }
}

}  // namespace dragon::fuzz
