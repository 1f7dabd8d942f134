#include "io/sorted_names.h"

#include <algorithm>
#include <cstring>

#include "base/descriptor.h"
#include "base/text.h"

namespace dragon {
namespace {

constexpr auto kComesLater = [](const auto& a, const auto& b) { return a.name > b.name; };

}  // namespace

void SortedNames::add(std::string_view name) {
  if (text_.size() + starts_.size() * sizeof(u32) > bytes_max_) spill_run();
  starts_.push_back(static_cast<u32>(text_.size()));
  text_.append(name).push_back('\0');
}

void SortedNames::sort() {
  if (runs_.empty()) return sort_in_memory();
  spill_run();
  text_.shrink_to_fit();
  starts_.shrink_to_fit();
  for (Run& run : runs_) advance(run);
  std::make_heap(runs_.begin(), runs_.end(), kComesLater);
}

std::optional<std::string> SortedNames::next() {
  if (taken_ < starts_.size()) return std::string(name_at(starts_[taken_++]));
  if (runs_.empty()) {
    spill_->truncate(spill_start_);
    return {};
  }
  std::pop_heap(runs_.begin(), runs_.end(), kComesLater);
  std::string name = std::move(runs_.back().name);
  if (advance(runs_.back())) {
    std::push_heap(runs_.begin(), runs_.end(), kComesLater);
  } else {
    runs_.pop_back();
  }
  return name;
}

size_t SortedNames::bytes_held() const {
  return text_.size() + starts_.size() * sizeof(u32) + runs_.size() * kSortRunBufferBytes;
}

void SortedNames::sort_in_memory() {
  std::sort(starts_.begin(), starts_.end(),
            [&](u32 a, u32 b) { return std::strcmp(&text_[a], &text_[b]) < 0; });
}

void SortedNames::spill_run() {
  sort_in_memory();
  const u64 offset = spill_->size();
  std::string pending;
  for (const u32 start : starts_) {
    pending.append(name_at(start)).push_back('\0');
    if (pending.size() < kOutputBufferBytes) continue;
    spill_->append(as_bytes(pending));
    pending.clear();
  }
  spill_->append(as_bytes(pending));
  runs_.push_back({offset, spill_->size()});
  text_.clear();
  starts_.clear();
}

bool SortedNames::advance(Run& run) const {
  run.name.clear();
  while (true) {
    const size_t end = run.buffer.find('\0', run.used);
    run.name.append(run.buffer, run.used, end - run.used);
    run.used = end + 1;
    if (end != std::string::npos) return true;
    if (run.offset == run.end) return false;
    run.buffer.resize(std::min<u64>(kSortRunBufferBytes, run.end - run.offset));
    spill_->read(run.offset, {reinterpret_cast<u8*>(run.buffer.data()), run.buffer.size()});
    run.offset += run.buffer.size();
    run.used = 0;
  }
}

}  // namespace dragon
