#include "engine/sources/size_prescan.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/thread.h"
#include "protocol/entries.h"

namespace dragon {
namespace {

// Blocks that wait in memory. Further ones wait in $TMPDIR.
constexpr size_t kPrescanBlocksMax = 16;

u64 bytes_begun_in(const WorkBlock& block) {
  u64 bytes = 0;
  for (const Entry& entry : block.entries) {
    const auto* extent = std::get_if<Extent>(&entry);
    if (extent != nullptr && extent->offset == 0) bytes += extent->file->identity.size;
  }
  return bytes;
}

bool has_inline_data(const WorkBlock& block) {
  return std::any_of(block.entries.begin(), block.entries.end(), [](const Entry& entry) {
    const auto* extent = std::get_if<Extent>(&entry);
    return extent != nullptr && extent->inline_data;
  });
}

}  // namespace

SizePrescan::SizePrescan(Source& inner) : inner_(inner), thread_(start_thread([this] { run(); })) {}

SizePrescan::~SizePrescan() { stop(); }

std::optional<WorkBlock> SizePrescan::next() {
  std::unique_lock lock(mutex_);
  const auto has_block = [&] { return !in_memory_.empty() || spill_read_ != spill_written_; };
  changed_.wait(lock, [&] { return has_block() || ended_ || cancelled_; });
  if (cancelled_) throw Cancellation::Cancelled();
  if (!has_block()) {
    if (error_) std::rethrow_exception(error_);
    return {};
  }
  if (in_memory_.empty()) in_memory_.push_back(read_back());
  WorkBlock block = std::move(in_memory_.front());
  in_memory_.pop_front();
  bytes_ahead_ -= bytes_begun_in(block);
  changed_.notify_all();
  return block;
}

void SizePrescan::cancel() { stop(); }

void SizePrescan::stop() {
  inner_.cancel();
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  changed_.notify_all();
}

Source::Forecast SizePrescan::forecast() const {
  const std::lock_guard lock(mutex_);
  return {bytes_ahead_, ended_};
}

void SizePrescan::run() {
  std::exception_ptr error;
  try {
    while (std::optional<WorkBlock> block = inner_.next()) hold(std::move(*block));
  } catch (...) {
    error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  error_ = std::move(error);
  ended_ = true;
  changed_.notify_all();
}

void SizePrescan::hold(WorkBlock block) {
  std::unique_lock lock(mutex_);
  bytes_ahead_ += bytes_begun_in(block);
  const bool is_inline = has_inline_data(block);
  const auto fits_in_memory = [&] {
    return spill_read_ == spill_written_ && in_memory_.size() < (is_inline ? 1 : kPrescanBlocksMax);
  };
  if (fits_in_memory() || is_inline || !spill(block)) {
    changed_.wait(lock, [&] { return cancelled_ || fits_in_memory(); });
    in_memory_.push_back(std::move(block));
  }
  if (cancelled_) throw Cancellation::Cancelled();
  changed_.notify_all();
}

// Returns false if $TMPDIR is full, and the caller waits: an ETA is not worth failing the run for.
bool SizePrescan::spill(const WorkBlock& block) {
  if (spill_failed_ || spill_written_ >= limits::kPrescanSpillBytesMax) return false;
  protocol::Writer record;
  record.put_record([&] { protocol::put_entries(record, block.entries); });
  try {
    spill_.append(record.bytes());
    spill_written_ = spill_.size();
  } catch (const SystemError&) {
    spill_failed_ = true;
  }
  return !spill_failed_;
}

WorkBlock SizePrescan::read_back() {
  std::vector<u8> bytes(sizeof(u32));
  spill_.read(spill_read_, bytes);
  bytes.resize(protocol::Reader(bytes).get<u32>());
  spill_.read(spill_read_ + sizeof(u32), bytes);
  spill_read_ += sizeof(u32) + bytes.size();
  if (spill_read_ == spill_written_) {
    spill_.truncate(0);
    spill_read_ = spill_written_ = 0;
  }
  protocol::Reader record(bytes);
  return {.entries = protocol::get_entries(record, {})};
}

}  // namespace dragon
