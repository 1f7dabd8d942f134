#include "tools/analyze/saved_index.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/checksum.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "protocol/codec.h"

namespace dragon::analyze {
namespace {

constexpr std::string_view kIndexMagic = "DRGNINDX";
constexpr u32 kIndexVersion = 1;
constexpr size_t kSavedEntryBytes = 16;
constexpr size_t kHeadingBytesMax = 4 * kKiB;

std::string options_for(const DigestSpec& spec) {
  return fmt::format("-a {} --chunks {}", name_of(spec), chunking_of(spec));
}

}  // namespace

void save_indexes(std::deque<DedupEstimator>& estimators, Output& output) {
  protocol::Writer out;
  u32 crc = 0;
  const auto flush = [&] {
    crc = checksum(out.bytes(), crc);
    output.write(as_text(std::exchange(out, {}).bytes()));
  };
  for (const char letter : kIndexMagic) out.put(letter);
  out.put(kIndexVersion);
  out.put(static_cast<u32>(estimators.size()));
  for (DedupEstimator& estimator : estimators) {
    out.put_record([&] {
      out.put_text(name_of(estimator.spec()));
      out.put_text(chunking_of(estimator.spec()));
      out.put(estimator.index().threshold());
      out.put(estimator.index().size());
    });
  }
  for (DedupEstimator& estimator : estimators) {
    estimator.index().for_each([&](const Index::Entry& entry) {
      out.put(entry.high);
      out.put(entry.low);
      out.put(entry.bytes);
      if (out.bytes().size() >= kOutputBufferBytes) flush();
    });
  }
  flush();
  out.put(crc);
  flush();
}

void refuse_to_replace_other_data(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::array<u8, kIndexMagic.size()> start{};
  if (read_at(file.get(), 0, start) != 0 || as_text(start) != kIndexMagic)
    throw UsageError("--save " + path, "it is not an index, so it is not replaced");
}

SavedIndex::SavedIndex(const std::string& path)
    : path_(path), file_(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) throw SystemError(path, errno);
  if (!S_ISREG(status.st_mode)) throw UsageError(path, "a saved index must be a regular file");
  const auto size = static_cast<u64>(status.st_size);
  try {
    read_heading(size);
    // The CRC-32 of any data followed by its own CRC-32.
    constexpr u32 kResidue = 0x2144df1c;
    u32 crc = 0;
    read(0, size, [&](std::span<const u8> bytes) { crc = checksum(bytes, crc); });
    protocol::require(crc == kResidue, "its checksum is wrong");
  } catch (const protocol::Malformed& error) {
    throw StreamError(path, fmt::format("the index is damaged or cut short: {}", error.what()));
  }
}

void SavedIndex::read_heading(u64 file_bytes) {
  std::vector<u8> heading(std::min<u64>(file_bytes, kHeadingBytesMax));
  if (const int error = read_at(file_.get(), 0, heading); error != 0)
    throw SystemError(path_, error);
  if (!as_text(heading).starts_with(kIndexMagic))
    throw UsageError(path_, "it is not an index made by dragon-analyze --save");
  protocol::Reader in(heading);
  in.get_bytes(kIndexMagic.size());
  if (const auto version = in.get<u32>(); version != kIndexVersion) {
    throw UsageError(path_, fmt::format("the index is of version {}, and this DRAGON knows only {}",
                                        version, kIndexVersion));
  }
  sections_.resize(in.get_count(limits::kChunkingsMax));
  for (Section& section : sections_) {
    protocol::Reader fields = in.get_record();
    const std::optional<DigestSpec> algorithm = spec_named(fields.get_text());
    const std::optional<DigestSpec> spec =
        algorithm ? with_chunking(*algorithm, fields.get_text()) : std::nullopt;
    if (!spec) throw protocol::Malformed("its recipe is unknown");
    section = {*spec, fields.get<u64>(), fields.get<u64>()};
  }
  u64 offset = heading.size() - in.bytes_left();
  for (Section& section : sections_) {
    protocol::require(section.count <= (file_bytes - offset) / kSavedEntryBytes,
                      "entries are missing");
    section.offset = std::exchange(offset, offset + section.count * kSavedEntryBytes);
  }
  protocol::require(!sections_.empty() && offset + sizeof(u32) == file_bytes,
                    "its length is wrong");
}

std::vector<DigestSpec> SavedIndex::specs() const {
  std::vector<DigestSpec> specs(sections_.size());
  std::ranges::transform(sections_, specs.begin(), &Section::spec);
  return specs;
}

u64 SavedIndex::mark_in(DedupEstimator& estimator) const {
  const Section& section = find(estimator.spec());
  read(section.offset, section.count * kSavedEntryBytes, [&](std::span<const u8> bytes) {
    for (protocol::Reader in(bytes); in.bytes_left() != 0; in.get<u32>())
      estimator.index().mark_known({in.get<u64>(), in.get<u32>()});
  });
  return section.threshold;
}

const SavedIndex::Section& SavedIndex::find(const DigestSpec& spec) const {
  const auto found = std::ranges::find(sections_, spec, &Section::spec);
  if (found != sections_.end()) return *found;
  std::vector<std::string> held(sections_.size());
  std::ranges::transform(sections_, held.begin(), options_for, &Section::spec);
  throw UsageError(path_, fmt::format("it was made with {}, not {}", fmt::join(held, " and "),
                                      options_for(spec)));
}

void SavedIndex::read(u64 offset, u64 length,
                      const std::function<void(std::span<const u8>)>& take) const {
  std::vector<u8> buffer;
  for (const u64 end = offset + length; offset != end; offset += buffer.size()) {
    buffer.resize(std::min<u64>(end - offset, kOutputBufferBytes));
    if (const int error = read_at(file_.get(), offset, buffer); error != 0)
      throw SystemError(path_, error);
    take(buffer);
  }
}

}  // namespace dragon::analyze
