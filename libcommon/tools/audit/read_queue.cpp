#include "tools/audit/read_queue.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <utility>

namespace dragon::audit {
namespace {

// A record is the rank in hex, the path, this separator, and what the listing's stat found. That
// saves a second stat: if the file has changed since, the engine notices when it reads it.
constexpr size_t kRankDigits = 16;
constexpr char kSeparator = '\1';
constexpr int kBase = 36;

}  // namespace

void ReadQueue::add(const File& file, i64 rank) {
  bytes_ += file.identity.size;
  std::string record = fmt::format("{:0{}x}{}{}", rank, kRankDigits,
                                   std::string_view(file.path).substr(prefix_.size()), kSeparator);
  const auto& [device, inode, size, modified, changed] = file.identity;
  has_several_devices_ |= std::exchange(device_, device).value_or(device) != device;
  // A file with several links needs its handle too, and so gets another stat.
  if (file.links == 1 && file.kind == FileKind::regular) {
    for (const u64 number :
         {device, inode, size, static_cast<u64>(modified.seconds), u64{modified.nanoseconds},
          static_cast<u64>(changed.seconds), u64{changed.nanoseconds}, u64{file.may_have_holes}}) {
      std::array<char, 16> digits{};
      record.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, kBase).ptr);
      record += ' ';
    }
  }
  records_.add(record);
}

std::optional<OperandSource::Operand> ReadQueue::next_operand() {
  const std::optional<std::string> record = records_.next();
  if (!record) return {};
  const size_t separator = record->rfind(kSeparator);
  std::string path = prefix_ + record->substr(kRankDigits, separator - kRankDigits);
  if (separator + 1 == record->size()) return path;

  const char* at = &(*record)[separator];
  const auto next = [&] {
    u64 number = 0;
    at = std::from_chars(at + 1, std::to_address(record->end()), number, kBase).ptr;
    return number;
  };
  const auto next_time = [&] {
    return Timestamp{static_cast<i64>(next()), static_cast<u32>(next())};
  };
  return File{.path = std::move(path),
              .operand_bytes = prefix_.size(),
              .identity = {next(), next(), next(), next_time(), next_time()},
              .may_have_holes = next() != 0};
}

}  // namespace dragon::audit
