#include "tools/audit/repair_plan.h"

#include "tools/audit/range_mender.h"
#include "tools/audit/refusal.h"
#include "tools/audit/running_digest.h"

namespace dragon::audit {
namespace {

constexpr u64 kPatchBytesMax = 1 * kMiB;

// The bytes of a buffer that holds `range`, as far as they lie in `part` and before `size`.
std::span<u8> part_of(const Buffer& buffer, ByteRange range, ByteRange part, u64 size) {
  return buffer.bytes().subspan(part.begin - range.begin,
                                std::clamp(size, part.begin, part.end) - part.begin);
}

}  // namespace

RepairRecord plan_repair(const Ledger& ledger, DirectFile& file, const Content& good,
                         Backups& backups, const std::function<void(const Patch&)>& on_patch) {
  RepairRecord record{.old_size = file.size(),
                      .new_size = good.size,
                      .new_digest = good.digest,
                      .block_bytes = std::min(file.block_bytes(), ledger.range_bytes())};
  const u64 end = std::max(record.old_size, record.new_size);
  const Buffer old_buffer(std::min(end, ledger.range_bytes()) + kDirectAlignment);
  const Buffer new_buffer(old_buffer.bytes().size());
  RunningDigest digest(ledger.recipe()->specs[0].algorithm);
  for (ByteRange range; (range.begin = range.end) < end;) {
    range.end = std::min(end, range.begin + ledger.range_bytes());
    const auto old_bytes = [&](ByteRange part) {
      return part_of(old_buffer, range, part, record.old_size);
    };
    const auto new_bytes = [&](ByteRange part) {
      return part_of(new_buffer, range, part, record.new_size);
    };
    const ByteRanges unreadable = file.read(range, old_buffer.bytes());
    const std::span<u8> wanted = new_bytes(range);
    std::ranges::copy(old_buffer.bytes().first(wanted.size()), wanted.begin());
    if (!wanted.empty()) {
      const std::string checksum = good.ranges.substr(
          range.begin / ledger.range_bytes() * kRangeChecksumBytes, kRangeChecksumBytes);
      if (!has_checksum(wanted, checksum))
        backups.mend_range(file, {range.begin, range.begin + wanted.size()}, checksum, wanted);
      digest.add(wanted);
    }

    record.had_unreadable_bytes |= !unreadable.empty();
    for (const ByteRange& bad : unreadable.all())
      std::ranges::copy(new_bytes(bad), old_bytes(bad).begin());
    ByteRanges blocks;
    for (ByteRange block{.end = range.begin}; (block.begin = block.end) < range.end;) {
      block.end = std::min(range.end, block.begin + record.block_bytes);
      if (unreadable.overlaps(block) || as_text(old_bytes(block)) != as_text(new_bytes(block)))
        blocks.add(block.begin, block.end);
    }
    for (const ByteRange& run : blocks.all()) {
      for (u64 offset = run.begin; offset < run.end; offset += kPatchBytesMax) {
        const ByteRange part{offset, std::min(run.end, offset + kPatchBytesMax)};
        on_patch(
            {offset, std::string(as_text(old_bytes(part))), std::string(as_text(new_bytes(part)))});
      }
    }
  }
  file.verify();
  if (digest.finish() != good.digest)
    throw Refusal{"the result would not have the recorded digest"};
  return record;
}

bool is_as_repair_left_it(Ledger& ledger, DirectFile& file, const RepairRecord& record) {
  const u64 end = std::max(record.old_size, record.new_size);
  // See FilePatcher::write() for the padding.
  const u64 padded_end =
      record.had_unreadable_bytes ? divide_up(end, record.block_bytes) * record.block_bytes : end;
  if (record.stage == RepairRecord::Stage::done
          ? file.size() != record.new_size
          : file.size() < std::min(record.old_size, record.new_size) || file.size() > padded_end)
    return false;
  const Buffer buffer(std::min(end, ledger.range_bytes()) + kDirectAlignment);
  RunningDigest digest(ledger.recipe()->specs[0].algorithm);
  bool is_explained = true;
  for (ByteRange range; is_explained && (range.begin = range.end) < end;) {
    range.end = std::min(end, range.begin + ledger.range_bytes());
    const ByteRanges unreadable = file.read(range, buffer.bytes());
    RepairLog(ledger.database()).for_each_patch(record.id, range, [&](const Patch& patch) {
      const std::span<u8> found = buffer.bytes().subspan(patch.offset - range.begin);
      const auto byte_of = [](const std::string& bytes, size_t at) {
        return at < bytes.size() ? static_cast<u8>(bytes[at]) : 0;
      };
      for (size_t at = 0; at < std::max(patch.old_bytes.size(), patch.new_bytes.size()); ++at) {
        is_explained &= found[at] == byte_of(patch.old_bytes, at) ||
                        found[at] == byte_of(patch.new_bytes, at) ||
                        unreadable.overlaps({patch.offset + at, patch.offset + at + 1});
      }
      std::ranges::copy(as_bytes(patch.new_bytes), found.begin());
    });
    digest.add(part_of(buffer, range, range, record.new_size));
  }
  file.verify();
  return is_explained && digest.finish() == record.new_digest;
}

}  // namespace dragon::audit
