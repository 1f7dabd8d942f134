#include "tools/diff/diff.h"

#include <fmt/ranges.h>

#include "base/thread.h"
#include "tools/diff/report.h"

namespace dragon::diff {

template <class Archive>
void serialize(Archive& archive, Finding& finding) {
  auto& [difference, detail, kinds] = finding;
  archive(difference, detail, kinds.bits);
}

template <class Archive>
void serialize(Archive& archive, PathResult& result) {
  auto& [path, findings, being_read, may_remember, needs_copy, link_key] = result;
  archive(path, findings, may_remember, needs_copy, link_key);
  serialize_bytes(archive, being_read);
}

namespace {

constexpr size_t kResultQueueBytes = 2 * kMiB;

class Comparison {
 public:
  Comparison(const Settings& settings, Output& output, Log& log,
             const std::function<void(const Progress&)>& on_tick)
      : settings_(settings), output_(output), log_(log), on_tick_(on_tick) {}
  Comparison(const Comparison&) = delete;
  Comparison& operator=(const Comparison&) = delete;

  ~Comparison() {
    is_stopping_ = true;
    results_.close();
    for (Side* side : sides_) {
      if (side != nullptr) side->disconnect();
    }
  }

  Verdict run() {
    if (settings_.state) state_.emplace(*settings_.state, settings_.request.may_use_cache);
    // One after the other, since ssh may ask for a password.
    for (const size_t side : {kOld, kNew}) connect(side);
    if (state_)
      state_->set_machines({sides_[kOld]->hello().machine, sides_[kNew]->hello().machine});
    start_matching();
    try {
      report_results();
    } catch (const Error&) {
      keep_work_so_far();
      throw;
    }
    const MatchTotals totals = totals_.get();
    report_.finish(totals);
    output_.flush();
    if (state_) state_->checkpoint();
    Progress last = progress();
    last.bytes_done = last.bytes_total;
    on_tick_(last);
    warn(totals);
    return {report_.has_differences(), report_.is_incomplete(), report_.summary()};
  }

 private:
  void connect(size_t side) {
    const Location& location = settings_.locations.at(side);
    std::unique_ptr<Connection> connection =
        location.host ? serve_through_ssh(*location.host, settings_.remote_program, log_)
                      : serve_on_thread(local_resources());
    sides_.at(side) =
        &owned_sides_.at(side).emplace(location, std::move(connection), settings_.request);
  }

  // Two sides on this machine share an engine, and so the workers and each disk's queue.
  SideResources local_resources() {
    if (!engine_) engine_ = start_engine(settings_.workers, settings_.request, log_);
    return {engine_.get(), settings_.workers.walk_threads(),
            [this](const File& file, const Root& root) {
              return output_.is(file, root) || (state_ && state_->is(file, root));
            },
            [this](const Progress& progress) {
              const std::lock_guard lock(mutex_);
              local_progress_ = progress;
            }};
  }

  void start_matching() {
    Matcher& matcher =
        matcher_.emplace(settings_, sides_, state_ ? &*state_ : nullptr, [this](PathResult result) {
          if (is_stopping_) throw Cancellation::Cancelled();
          const size_t bytes = result.owned_bytes();
          if (!results_.push(std::move(result), bytes)) results_.wait_for_room();
        });
    totals_ = start_async([this, &matcher] {
      name_this_thread("match");
      try {
        MatchTotals totals = matcher.run();
        has_matched_all_ = true;
        results_.close();
        return totals;
      } catch (...) {
        results_.close(std::current_exception());
        throw;
      }
    });
  }

  void report_results() {
    const ContentComparison::NextRead next_read = [this](size_t side) {
      tick_until([&] { return sides_.at(side)->wait_for_read(kTick); });
      return sides_.at(side)->next_read();
    };
    while (true) {
      tick_until([&] { return results_.wait_for_item(kTick); });
      std::optional<PathResult> result = results_.pop();
      if (!result) return;
      if (!result->being_read) {
        report_.add(*result, nullptr);
        continue;
      }
      ContentComparison content(*result, settings_.request.chunk_bytes, sides_, next_read);
      if (state_ && result->may_remember) remember(*result, content, *state_);
      report_.add(*result, &content);
    }
  }

  static void remember(const PathResult& result, const ContentComparison& content, State& state) {
    if (!content.is_complete() || result.has(Class::content)) {
      state.remove_match(result.path, result.being_read.value());
    } else if (content.are_identities_unchanged()) {
      state.add_match(result.path, result.being_read.value());
    }
  }

  // `is_ready` waits for at most a tick.
  void tick_until(const std::function<bool()>& is_ready) {
    do {
      const Clock::time_point now = Clock::now();
      if (now < next_tick_) continue;
      next_tick_ = now + kTick;
      output_.flush();
      on_tick_(progress());
      if (!state_ || now < next_commit_) continue;
      state_->commit();
      next_commit_ = now + timeouts().commit;
    } while (!is_ready());
  }

  Progress progress() {
    const std::lock_guard lock(mutex_);
    Progress all = local_progress_;
    all.total_is_final = has_matched_all_;
    all.bytes_total = matcher_.value().bytes_to_read();
    all.bytes_done =
        std::min(sides_[kOld]->bytes_read() + sides_[kNew]->bytes_read(), all.bytes_total);
    all.files_done = report_.files_read();
    return all;
  }

  void keep_work_so_far() {
    if (state_) {
      if (std::ranges::any_of(sides_, &Side::are_digests_void))
        state_->remove_matches_of_this_run();
      state_->commit();
    }
    output_.flush();
  }

  void warn(const MatchTotals& totals) {
    if (totals.same_inodes != 0) {
      log_.message("warning", fmt::format("{} the same inode on both sides, and so no second copy",
                                          counted(totals.same_inodes, "file") +
                                              (totals.same_inodes == 1 ? " is" : " are")));
    }
    std::vector<std::string_view> unprivileged;
    for (const size_t side : {kOld, kNew}) {
      if (!sides_.at(side)->hello().sees_trusted_xattrs)
        unprivileged.push_back(kSideNames.at(side));
    }
    if (unprivileged.empty() || !settings_.metadata.kinds.has(MetaKind::xattrs)) return;
    log_.message("warning",
                 fmt::format("trusted.* attributes were not compared: they are hidden in {} for "
                             "lack of privilege; run it as root there",
                             fmt::join(unprivileged, " and ")));
  }

  const Settings& settings_;
  Output& output_;
  Log& log_;
  const std::function<void(const Progress&)>& on_tick_;
  Report report_{settings_, output_, log_};
  Clock::time_point next_tick_ = Clock::now() + kTick;
  Clock::time_point next_commit_ = Clock::now();

  std::mutex mutex_;  // Guards the next.
  Progress local_progress_;
  std::atomic<bool> has_matched_all_ = false;
  std::atomic<bool> is_stopping_ = false;

  // Each of the rest is used by those after it.
  std::optional<State> state_;
  std::unique_ptr<Engine> engine_;
  BothSides<std::optional<Side>> owned_sides_;
  BothSides<Side*> sides_{};
  BlockingQueue<PathResult> results_{kResultQueueBytes};
  std::optional<Matcher> matcher_;
  std::future<MatchTotals> totals_;
};

}  // namespace

Verdict compare(const Settings& settings, Output& output, Log& log,
                const std::function<void(const Progress&)>& on_tick) {
  return Comparison(settings, output, log, on_tick).run();
}

std::unique_ptr<Engine> start_engine(WorkerSettings workers, const Request& request, Log& log) {
  if (!request.wants_content) return nullptr;
  workers.is_direct = !request.may_use_cache;
  if (workers.is_direct) workers.ignore_shares();
  std::shared_ptr<Storage> storage = storage_for({.directory = current_directory()}, workers);
  return std::make_unique<Engine>(std::move(workers), algorithms_of({{{Algorithm::blake3}}}),
                                  std::move(storage), log);
}

}  // namespace dragon::diff
