#include "kernels/lanes/chain_hasher.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

namespace dragon::kernels {
namespace {

constexpr size_t kBlockBytesMax = ChainState::kBlockBytesMax;

struct Run {
  const u8* input = nullptr;
  size_t blocks = 0;
};

// Writes the bytes after a message's last whole block, then its padding, into `out`. The length
// takes the last eighth of a block.
Run pad(const ChainFormat& format, const u8* rest, u64 bytes, u8 (&out)[2 * kBlockBytesMax]) {
  const size_t block_bytes = format.block_bytes;
  const size_t used = bytes & (block_bytes - 1);
  const size_t blocks = used + 1 + block_bytes / 8 <= block_bytes ? 1 : 2;
  std::memset(out, 0, blocks * block_bytes);
  std::copy_n(rest, used, out);
  out[used] = 0x80;
  const u64 bits = format.big_endian ? swap_bytes(bytes * 8) : bytes * 8;
  std::memcpy(out + blocks * block_bytes - sizeof bits, &bits, sizeof bits);
  return {out, blocks};
}

void write_digest(const ChainFormat& format, const u32* words, u8* digest) {
  const size_t swap_halves = format.block_bytes == kBlockBytesMax ? 1 : 0;
  for (size_t i = 0; i < format.digest_words; ++i) {
    const u32 word = format.big_endian ? swap_bytes(words[i ^ swap_halves]) : words[i];
    std::memcpy(digest + i * sizeof word, &word, sizeof word);
  }
}

class ChainHasher final : public Hasher {
 public:
  ChainHasher(const ChainFormat& format, const KernelChoice& choice)
      : format_(format), choice_(choice) {}

  void hash(std::span<const Segment> segments) override {
    if (jobs_.size() < segments.size()) jobs_.resize(segments.size());
    queue_.clear();
    for (size_t i = 0; i < segments.size(); ++i) {
      Job& job = jobs_[i];
      if (segments[i].digest != nullptr) {
        prepare_whole(job, segments[i].bytes);
      } else {
        prepare_part(job, segments[i].bytes, std::get<ChainState>(*segments[i].partial));
      }
      if (job.has_work()) queue_.push_back(&job);
    }
    // The longest start first, so that the lanes finish at about the same time.
    std::sort(queue_.begin(), queue_.end(), [](const Job* a, const Job* b) {
      return a->now.blocks + a->next.blocks < b->now.blocks + b->next.blocks;
    });
    run_queue();
    for (size_t i = 0; i < segments.size(); ++i) {
      if (segments[i].digest != nullptr) write_digest(format_, jobs_[i].state, segments[i].digest);
    }
  }

 private:
  // Two runs of blocks: a message and its padding, or a completed pending block and what follows.
  struct Job {
    bool has_work() {
      if (now.blocks == 0) now = std::exchange(next, {});
      return now.blocks != 0;
    }

    u32* state = nullptr;
    Run now;
    Run next;
    ChainState::Words words{};
    u8 copy[2 * kBlockBytesMax]{};
  };

  void prepare_whole(Job& job, std::span<const u8> bytes) const {
    job.words = format_.initial_words;
    job.state = job.words.data();
    job.now = {bytes.data(), bytes.size() / block_bytes_};
    job.next = pad(format_, bytes.data() + job.now.blocks * block_bytes_, bytes.size(), job.copy);
  }

  void prepare_part(Job& job, std::span<const u8> bytes, ChainState& state) const {
    job.state = state.words.data();
    job.now = {};
    const size_t pending = state.bytes % block_bytes_;
    state.bytes += bytes.size();
    if (pending != 0) {
      const size_t taken = std::min(bytes.size(), block_bytes_ - pending);
      std::copy_n(bytes.data(), taken, state.pending.data() + pending);
      bytes = bytes.subspan(taken);
      if (pending + taken == block_bytes_) {
        std::copy(state.pending.begin(), state.pending.end(), job.copy);
        job.now = {job.copy, 1};
      }
    }
    job.next = {bytes.data(), bytes.size() / block_bytes_};
    const auto rest = bytes.subspan(job.next.blocks * block_bytes_);
    std::copy(rest.begin(), rest.end(), state.pending.begin());
  }

  void run_queue() {
    running_.clear();
    while (!running_.empty() || !queue_.empty()) {
      const BlockKernel& kernel = choice_.for_messages(running_.size() + queue_.size());
      for (; running_.size() < kernel.lanes && !queue_.empty(); queue_.pop_back()) {
        running_.push_back(queue_.back());
      }
      advance(kernel, std::span(running_).first(std::min(kernel.lanes, running_.size())));
      std::erase_if(running_, [](Job* job) { return !job->has_work(); });
    }
  }

  // Runs `jobs` to the end of the shortest run among them. Unused lanes repeat the first job.
  void advance(const BlockKernel& kernel, std::span<Job* const> jobs) const {
    u32* states[kBlockKernelLanesMax];
    const u8* inputs[kBlockKernelLanesMax];
    size_t blocks = jobs[0]->now.blocks;
    for (size_t lane = 0; lane < kernel.lanes; ++lane) {
      const Job& job = *jobs[lane < jobs.size() ? lane : 0];
      states[lane] = job.state;
      inputs[lane] = job.now.input;
      blocks = std::min(blocks, job.now.blocks);
    }
    kernel.run(states, inputs, blocks);
    for (Job* job : jobs)
      job->now = {job->now.input + blocks * block_bytes_, job->now.blocks - blocks};
  }

  ChainFormat format_;
  KernelChoice choice_;
  size_t block_bytes_ = format_.block_bytes;
  std::vector<Job> jobs_;
  std::vector<Job*> queue_;
  std::vector<Job*> running_;
};

// The minimum of several timings: the first ones warm up the vector units, and any may be
// preempted.
double time_kernel(const BlockKernel& kernel) {
  constexpr size_t kBlocks = 16;
  constexpr int kTimings = 12;
  const u8 input[kBlocks * kBlockBytesMax] = {};
  ChainState::Words words[kBlockKernelLanesMax] = {};
  u32* states[kBlockKernelLanesMax];
  const u8* inputs[kBlockKernelLanesMax];
  for (size_t lane = 0; lane < kBlockKernelLanesMax; ++lane) {
    states[lane] = words[lane].data();
    inputs[lane] = input;
  }
  auto least = std::chrono::steady_clock::duration::max();
  for (int timing = 0; timing < kTimings; ++timing) {
    const auto start = std::chrono::steady_clock::now();
    kernel.run(states, inputs, kBlocks);
    least = std::min(least, std::chrono::steady_clock::now() - start);
  }
  return std::chrono::duration<double>(least).count();
}

}  // namespace

KernelChoice KernelChoice::fastest(const std::vector<BlockKernel>& candidates) {
  // A wider kernel needs more open files and more cache, so it has to win clearly.
  constexpr double kMargin = 1.03;
  KernelChoice choice = only(candidates.front());
  std::array<double, kBlockKernelLanesMax + 1> best_rate{};
  for (const BlockKernel& kernel : candidates) {
    if (kernel.lanes == 0) continue;
    const double seconds = time_kernel(kernel);
    for (size_t count = 1; count <= kBlockKernelLanesMax; ++count) {
      const double rate = static_cast<double>(std::min(count, kernel.lanes)) / seconds;
      if (rate > best_rate[count] * kMargin) {
        best_rate[count] = rate;
        choice.by_count_[count] = kernel;
      }
    }
  }
  return choice;
}

KernelChoice KernelChoice::only(BlockKernel kernel) {
  KernelChoice choice;
  choice.by_count_.fill(kernel);
  return choice;
}

std::unique_ptr<Hasher> make_chain_hasher(const ChainFormat& format, const KernelChoice& choice) {
  return std::make_unique<ChainHasher>(format, choice);
}

void finish_chain(const ChainFormat& format, const ChainState& state, u8* digest) {
  u8 padding[2 * kBlockBytesMax];
  const Run run = pad(format, state.pending.data(), state.bytes, padding);
  ChainState::Words words = state.words;
  u32* const lane = words.data();
  format.single.run(&lane, &run.input, run.blocks);
  write_digest(format, lane, digest);
}

}  // namespace dragon::kernels
