#include "engine/load/device_queue.h"

#include <algorithm>
#include <bit>

namespace dragon {
namespace {

using Phase = LoadState::Phase;

// A file is verified after each so many bytes, so that one that is being written fails early.
constexpr u64 kVerifyIntervalBytes = 64 * kMiB;
constexpr u64 kSmallRequestBytes = 128 * kKiB;

constexpr LoadId kFirstId{};
constexpr LoadId last_id_of(JobId job) { return {job, kUnlimited, ~u32{0}}; }

}  // namespace

DeviceQueue::DeviceQueue(const Settings& settings, LoadBudget& budget,
                         std::vector<LoaderEvent>& events)
    : settings_(settings),
      budget_(budget),
      events_(events),
      policy_(settings.depth),
      order_(settings.has_slow_seeks) {}

void DeviceQueue::add(LoadRequest request, Clock::time_point now) {
  auto load = std::make_shared<LoadState>(std::move(request));
  const u64 begin = load->request.range.begin;
  load->requested_end = load->delivered_end = begin - begin % kLoadAlignment;
  budget_.add(account_, *load);
  order_.add(std::move(load), now);
}

void DeviceQueue::cancel(const LoadId& first, const LoadId& last) {
  for (const LoadPtr& load : loads_from(first, last)) end(load, {});
}

// If the device is busy with something else, one load stays to learn whether that hangs.
void DeviceQueue::stop(JobId job) {
  const std::vector<LoadPtr> loads = loads_from({job}, last_id_of(job));
  if (in_flight_ != 0 && !loads.empty() &&
      std::ranges::none_of(loads, [](const LoadPtr& load) { return load->operations != 0; }))
    stopping_.push_back(loads.front());
  for (const LoadPtr& load : loads) {
    load->is_stopping = true;
    with_blocks_left_.remove(load);
    if (load->operations == 0 && std::ranges::count(stopping_, load) == 0)
      fail(load, {InputError::Kind::cancelled});
  }
}

void DeviceQueue::return_loads() {
  for (const LoadPtr& load : loads_from({0}, last_id_of(kUnlimited))) {
    const bool is_nearly_done =
        load->phase != Phase::waiting && load->requested_end == load->request.range.end;
    if (!is_nearly_done && !load->damage && !load->is_stopping)
      end(load, Loaded{load->request.id, Loaded::Kind::returned});
  }
}

void DeviceQueue::fail_all() {
  for (const LoadPtr& load : loads_from(kFirstId, last_id_of(kUnlimited)))
    fail(load, {InputError::Kind::timed_out});
  std::erase_if(chores_, [&](const Operation& chore) {
    const auto* examine = std::get_if<operation::Examine>(&chore);
    if (examine != nullptr) {
      events_.emplace_back(
          Examined{examine->job, examine->id, InputError{InputError::Kind::timed_out}});
    }
    return examine != nullptr;
  });
}

std::optional<Operation> DeviceQueue::next(Clock::time_point now) {
  awaits_memory_ = false;
  if (in_flight_ >= policy_.depth()) return {};
  std::optional<Operation> operation = choose(now);
  if (operation && in_flight_++ == 0) busy_since_ = now;
  return operation;
}

std::optional<Operation> DeviceQueue::choose(Clock::time_point now) {
  if (!chores_.empty()) {
    Operation chore = std::move(chores_.front());
    chores_.pop_front();
    return chore;
  }
  // One file that can keep the queue full is not interleaved with another, since that causes seeks.
  u64 blocks_to_come = 0;
  for (auto next = with_blocks_left_.begin(); next != with_blocks_left_.end();) {
    const LoadPtr load = *next++;
    if (load->phase == Phase::opening) {
      if (load->request.parallel_files == 1)
        blocks_to_come += (load->request.range.end - load->requested_end) / request_bytes();
    } else if (std::optional<operation::Read> read = read_next_block(load)) {
      return read;
    }
  }
  if (in_flight_ + blocks_to_come >= policy_.depth()) return {};
  if (const LoadPtr load = begin_next_load(now)) return read_next_block(load).value();
  if (std::vector<LoadPtr> loads = order_.take_unlocated(); !loads.empty())
    return operation::Locate{std::move(loads)};
  return {};
}

LoadPtr DeviceQueue::begin_next_load(Clock::time_point now) {
  LoadPtr load = order_.next(now);
  if (!load) return nullptr;
  if (begun_.size() >= settings_.open_files_max || !budget_.begin(account_, *load, false)) {
    load = nullptr;
    for (const LoadId& id : budget_.oldest(account_)) {
      const auto found = order_.all().lower_bound(id);
      if (found != order_.all().end() && found->first.job == id.job && found->first.rank == id.rank)
        load = found->second;
    }
    awaits_memory_ |= !load;
    if (!load) return nullptr;
    budget_.begin(account_, *load, true);
  }
  order_.remove(*load);
  load->phase = Phase::opening;
  begun_.emplace(load->request.id, load);
  with_blocks_left_.push_back(load);
  return load;
}

std::optional<operation::Read> DeviceQueue::read_next_block(const LoadPtr& load) {
  const LoadRequest& request = load->request;
  const u64 offset = load->requested_end;
  const u64 bytes = std::min({request_bytes(), load->block_bytes_max, request.range.end - offset});
  // The files of a serial digest share the memory, so that each can fill a SIMD lane.
  const u64 files = std::min<u64>({request.parallel_files, account_.loads,
                                   settings_.has_slow_seeks ? policy_.depth() : kUnlimited});
  const u64 buffer_bytes = buffer_bytes_for(bytes);
  if (!budget_.take_buffer(account_, *load, buffer_bytes, budget_.share() / files)) {
    awaits_memory_ = true;
    return {};
  }
  const u64 end = load->requested_end = offset + bytes;
  if (end == request.range.end) with_blocks_left_.remove(load);
  const bool is_only_block = end == request.range.end && load->phase == Phase::opening;
  const bool is_last =
      is_only_block || (end == request.range.end && offset == load->delivered_end &&
                        !load->damage && load->operations == 0);
  ++load->operations;
  return operation::Read{load,
                         load->file,
                         ByteRange{offset, end},
                         buffer_bytes,
                         is_last || offset / kVerifyIntervalBytes != end / kVerifyIntervalBytes,
                         is_last};
}

// Requests are made smaller if the memory would otherwise limit the depth.
u64 DeviceQueue::request_bytes() const {
  const u64 affordable = std::bit_floor(budget_.share() / 4 * 3 / policy_.depth());
  return std::min({policy_.request_bytes(), std::max(affordable, kSmallRequestBytes),
                   settings_.request_bytes_max});
}

void DeviceQueue::finish(const Operation& operation, OperationResult result,
                         Clock::time_point now) {
  const bool was_queue_full = in_flight_ >= policy_.depth();
  count_finished(now);
  const bool has_timed_out = result.error && result.error->kind == InputError::Kind::timed_out;
  for (const LoadPtr& load : std::exchange(stopping_, {})) {
    if (load->phase != Phase::ended)
      fail(load, {has_timed_out ? InputError::Kind::timed_out : InputError::Kind::cancelled});
  }
  if (const auto* read = std::get_if<operation::Read>(&operation)) {
    const u64 bytes = result.bytes.bytes.size();
    stats_.bytes += bytes;
    stats_.request_bytes = std::min(request_bytes(), read->load->block_bytes_max);
    policy_.record({bytes, result.opened_file, result.latency, was_queue_full}, now);
    finish_read(*read, std::move(result));
  } else if (const auto* locate = std::get_if<operation::Locate>(&operation)) {
    order_.located(locate->loads, result.disk_positions);
  } else if (const auto* examine = std::get_if<operation::Examine>(&operation)) {
    policy_.record({0, true, result.latency, was_queue_full}, now);
    Examined examined{examine->job, examine->id, std::move(result.examined)};
    if (result.error) examined.found = std::move(*result.error);
    events_.emplace_back(std::move(examined));
  }
}

void DeviceQueue::time_out(const Operation& operation, Clock::time_point now) {
  finish(operation, {.error = InputError{InputError::Kind::timed_out}}, now);
  if (const auto* read = std::get_if<operation::Read>(&operation))
    budget_.forget(account_, *read->load);
}

void DeviceQueue::count_finished(Clock::time_point now) {
  if (--in_flight_ == 0) stats_.busy += now - busy_since_;
}

void DeviceQueue::finish_read(const operation::Read& read, OperationResult result) {
  const LoadPtr& load = read.load;
  --load->operations;
  if (load->phase == Phase::ended) {
    if (result.file) chores_.emplace_back(operation::Close{load, std::move(result.file)});
    return;
  }
  if (load->phase == Phase::opening) {
    load->phase = Phase::reading;
    load->file = std::move(result.file);
  }
  if (result.error && result.error->ranges.empty()) return fail(load, std::move(*result.error));

  if (read.range && !result.was_skipped) {
    load->early_blocks.emplace(
        read.range->begin,
        LoadState::Block{read.range->end, std::move(result.bytes), std::move(result.error)});
    deliver_blocks(load, result.has_failed_too_often);
  }
  if (load->phase == Phase::ended || load->operations != 0) return;
  if (read.is_last && !result.was_skipped) {
    end(load,
        Loaded{.id = load->request.id, .kind = Loaded::Kind::complete, .error = load->damage});
  } else if (load->is_stopping) {
    fail(load, {InputError::Kind::cancelled});
  } else if (load->delivered_end == load->request.range.end) {
    ++load->operations;
    chores_.emplace_back(operation::Read{
        .load = load, .file = std::move(load->file), .verifies = true, .is_last = true});
  }
}

void DeviceQueue::deliver_blocks(const LoadPtr& load, bool has_failed_too_often) {
  const LoadRequest& request = load->request;
  while (auto next = load->early_blocks.extract(load->delivered_end)) {
    LoadState::Block& block = next.mapped();
    const u64 offset = std::exchange(load->delivered_end, block.end);
    if (block.error && !load->damage)
      load->damage = InputError::from_errno(block.error->error_number);
    if (block.error) {
      for (const auto& [begin, end] : block.error->ranges.all())
        load->damage->ranges.add(begin, end);
    }

    const bool is_at_end = block.end == request.range.end;
    if (block.error && has_failed_too_often && !is_at_end) {
      load->damage->detail = "nothing from byte " + std::to_string(block.end) + " on was checked";
      return fail(load, *load->damage);
    }
    if (load->damage && !request.reads_past_errors) {
      // It goes on only to find the end of the damage.
      if (is_at_end || load->damage->ranges.all().back().end != block.end)
        return fail(load, *load->damage);
      continue;
    }
    const u64 skipped = request.range.begin - std::min(request.range.begin, offset);
    events_.emplace_back(Loaded{request.id, Loaded::Kind::data,
                                block.bytes.part(skipped, block.bytes.bytes.size() - skipped),
                                load->damage.has_value()});
  }
}

// Damage that was found before a stop is reported, or a large file might never get that far.
void DeviceQueue::fail(const LoadPtr& load, InputError error) {
  if (error.kind == InputError::Kind::cancelled && load->damage) error = *load->damage;
  end(load,
      Loaded{.id = load->request.id, .kind = Loaded::Kind::failed, .error = std::move(error)});
}

void DeviceQueue::end(const LoadPtr& load, std::optional<Loaded> event) {
  if (std::exchange(load->phase, Phase::ended) == Phase::waiting) {
    order_.remove(*load);
  } else {
    begun_.erase(load->request.id);
    with_blocks_left_.remove(load);
  }
  if (load->file) chores_.emplace_back(operation::Close{load, std::move(load->file)});
  load->early_blocks.clear();
  budget_.end(account_, *load);
  if (event) events_.emplace_back(std::move(*event));
}

std::vector<LoadPtr> DeviceQueue::loads_from(const LoadId& first, const LoadId& last) const {
  std::vector<LoadPtr> found;
  for (const std::map<LoadId, LoadPtr>* loads : {&begun_, &order_.all()}) {
    std::for_each(loads->lower_bound(first), loads->upper_bound(last),
                  [&](const auto& entry) { found.push_back(entry.second); });
  }
  return found;
}

QueueStats DeviceQueue::stats(Clock::time_point now) const {
  QueueStats stats = stats_;
  stats.depth = policy_.depth();
  if (in_flight_ != 0) stats.busy += now - busy_since_;
  return stats;
}

}  // namespace dragon
