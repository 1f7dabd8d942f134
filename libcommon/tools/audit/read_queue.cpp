#include "tools/audit/read_queue.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <utility>

#include "tools/audit/file_reader.h"

namespace dragon::audit {
namespace {

// A record is the rank in hex, the path, this separator, the recipe's index, and perhaps what the
// listing's stat found. If the file has changed since, the engine notices when it reads it.
constexpr size_t kRankDigits = 16;
constexpr char kSeparator = '\1';
constexpr int kBase = 36;

void append_number(std::string& record, u64 number) {
  std::array<char, 16> digits{};
  record.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, kBase).ptr);
  record += ' ';
}

}  // namespace

void ReadQueue::add(const Entry& entry, const File* listed) {
  const bool urgent = is_urgent(entry);
  ++(urgent ? urgent_files_ : old_files_);
  bytes_ += listed != nullptr ? listed->identity.size : entry.good.size;
  const i64 rank = !urgent ? 2 + last_verified(entry, context_.start)
                   : entry.pending == Pending::late_reading ? 1
                                                            : 0;
  std::string record = fmt::format("{:0{}x}{}{}", rank, kRankDigits, entry.path, kSeparator);
  append_number(record, recipe_index_of(entry));
  if (listed == nullptr) {
    may_have_several_devices_ = true;
    return records_.add(record);
  }
  const auto& [device, inode, size, modified, changed] = listed->identity;
  may_have_several_devices_ |= std::exchange(device_, device).value_or(device) != device;
  // A file with several links needs its handle too, and so gets another stat.
  if (listed->links == 1 && listed->kind == FileKind::regular) {
    for (const u64 number :
         {device, inode, size, static_cast<u64>(modified.seconds), u64{modified.nanoseconds},
          static_cast<u64>(changed.seconds), u64{changed.nanoseconds}, u64{listed->may_have_holes}})
      append_number(record, number);
  }
  records_.add(record);
}

std::optional<OperandSource::Operand> ReadQueue::next_operand() {
  const std::optional<std::string> record = records_.next();
  if (!record) return {};
  const size_t separator = record->rfind(kSeparator);
  std::string path = context_.prefix + record->substr(kRankDigits, separator - kRankDigits);
  const char* at = &(*record)[separator];
  const char* const end = std::to_address(record->end());
  const auto next = [&] {
    u64 number = 0;
    at = std::from_chars(at + 1, end, number, kBase).ptr;
    return number;
  };
  const auto next_time = [&] {
    return Timestamp{static_cast<i64>(next()), static_cast<u32>(next())};
  };
  taken_recipes_.push_back(next());
  if (at + 1 == end) return path;
  return File{.path = std::move(path),
              .operand_bytes = context_.prefix.size(),
              .identity = {next(), next(), next(), next_time(), next_time()},
              .may_have_holes = next() != 0};
}

RecipePtr ReadQueue::next_recipe() {
  const u64 index = taken_recipes_.front();
  taken_recipes_.pop_front();
  return recipes_[index];
}

u64 ReadQueue::recipe_index_of(const Entry& entry) {
  if (!entry.imported) return 0;
  algorithms_ |= algorithms_of({entry.imported->specs});
  const Recipe recipe = recipe_with(*recipes_[0], entry.imported, false);
  for (u64 index = 0; index < recipes_.size(); ++index) {
    if (*recipes_[index] == recipe) return index;
  }
  recipes_.push_back(std::make_shared<const Recipe>(recipe));
  return recipes_.size() - 1;
}

}  // namespace dragon::audit
