// Times DRAGON's kernels against Intel's libipsec-mb and ISA-L, in turn and on one core, over data
// in the processor's cache. It prints rows for dragon-performance(7).
#include <fmt/core.h>
#include <intel-ipsec-mb.h>
#include <isa-l/crc.h>
#include <isa-l/crc64.h>

#include <algorithm>
#include <functional>
#include <random>

#include "base/check.h"
#include "base/units.h"
#include "kernels/algorithm.h"

namespace dragon {
namespace {

using kernels::Algorithm;
using Digests = std::vector<std::array<u8, kernels::kDigestBytesMax>>;

// The count is a multiple of every kernel's lanes. A job of libipsec-mb must be shorter than 64K.
constexpr size_t kMessages = 96;
constexpr size_t kMessageBytes = 16 * 1024 + 64;

double seconds_for(const std::function<void()>& work) {
  constexpr int kRepeats = 20;
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < kRepeats; ++i) work();
  return Seconds(Clock::now() - start).count() / kRepeats;
}

class KernelRace {
 public:
  KernelRace() {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same data every time
    std::ranges::generate(data_, [&] { return static_cast<u8>(random()); });
    for (size_t i = 0; i < kMessages; ++i) segments_.push_back({message(i), ours_[i].data()});
    init_mb_mgr_auto(manager_.get(), nullptr);
  }

  // The library has MD5 only within an HMAC, which costs one more block for each message.
  void against_ipsec_mb(Algorithm algorithm, IMB_HASH_ALG theirs) {
    const size_t digest_bytes = kernels::info(algorithm).digest_bytes;
    const std::array<u8, 64> key_state{};
    race(algorithm, "libipsec-mb", [&] {
      for (size_t i = 0; i < kMessages; ++i) {
        IMB_JOB* const job = IMB_GET_NEXT_JOB(manager_.get());
        *job = {};
        job->cipher_mode = IMB_CIPHER_NULL;
        job->cipher_direction = IMB_DIR_ENCRYPT;
        job->chain_order = IMB_ORDER_HASH_CIPHER;
        job->hash_alg = theirs;
        job->src = message(i).data();
        job->msg_len_to_hash_in_bytes = kMessageBytes;
        job->auth_tag_output = theirs_[i].data();
        job->auth_tag_output_len_in_bytes = digest_bytes;
        job->u.HMAC = {key_state.data(), key_state.data()};
        for (IMB_JOB* done = IMB_SUBMIT_JOB(manager_.get()); done != nullptr;
             done = IMB_GET_COMPLETED_JOB(manager_.get()))
          CHECK(done->status == IMB_STATUS_COMPLETED);
      }
      while (IMB_FLUSH_JOB(manager_.get()) != nullptr) {
      }
    });
    CHECK(algorithm == Algorithm::md5 ||
          std::ranges::equal(std::span(ours_.back()).first(digest_bytes),
                             std::span(theirs_.back()).first(digest_bytes)));
  }

  void against_isa_l(Algorithm algorithm, u64 (*theirs)(std::span<u8>)) {
    race(algorithm, "ISA-L", [&] {
      for (size_t i = 0; i < kMessages; ++i) theirs_[i][0] = static_cast<u8>(theirs(message(i)));
    });
  }

 private:
  std::span<u8> message(size_t i) {
    return std::span(data_).subspan(i * kMessageBytes, kMessageBytes);
  }

  void race(Algorithm algorithm, const char* peer, const std::function<void()>& theirs) {
    constexpr size_t kTurns = 41;
    const kernels::AlgorithmInfo& info = kernels::info(algorithm);
    const auto hasher = info.make_hasher(kernels::supported_simd_levels().back());
    std::vector<double> our_times;
    std::vector<double> their_times;
    for (size_t turn = 0; turn < kTurns; ++turn) {
      our_times.push_back(seconds_for([&] { hasher->hash(segments_); }));
      their_times.push_back(seconds_for(theirs));
    }
    const auto rate = [&](std::vector<double> times) {
      std::ranges::sort(times);
      return static_cast<double>(data_.size()) / times[kTurns / 2] / 1e9;
    };
    fmt::print("| {} | {:.2f} | {} | {:.2f} | {:.2f} |\n", info.name, rate(our_times), peer,
               rate(their_times), rate(our_times) / rate(their_times));
  }

  std::vector<u8> data_ = std::vector<u8>(kMessages * kMessageBytes);
  Digests ours_{kMessages};
  Digests theirs_{kMessages};
  std::vector<kernels::Segment> segments_;
  std::unique_ptr<IMB_MGR, void (*)(IMB_MGR*)> manager_{alloc_mb_mgr(0), free_mb_mgr};
};

}  // namespace
}  // namespace dragon

int main() {
  using namespace dragon;
  KernelRace race;
  fmt::print("| Kernel | GB/s | Against | GB/s | Ratio |\n|---|---|---|---|---|\n");
  race.against_ipsec_mb(Algorithm::md5, IMB_AUTH_MD5);
  race.against_ipsec_mb(Algorithm::sha1, IMB_AUTH_SHA_1);
  race.against_ipsec_mb(Algorithm::sha256, IMB_AUTH_SHA_256);
  race.against_ipsec_mb(Algorithm::sha512, IMB_AUTH_SHA_512);
  race.against_isa_l(Algorithm::crc32, [](std::span<u8> bytes) -> u64 {
    return crc32_gzip_refl(0, bytes.data(), bytes.size());
  });
  race.against_isa_l(Algorithm::crc32c, [](std::span<u8> bytes) -> u64 {
    return crc32_iscsi(bytes.data(), static_cast<int>(bytes.size()), 0);
  });
  // Before version 2.31 ISA-L lacks NVMe's polynomial. Its code for ECMA's differs only in
  // constants.
  race.against_isa_l(Algorithm::crc64nvme, [](std::span<u8> bytes) -> u64 {
    return crc64_ecma_refl(0, bytes.data(), bytes.size());
  });
}
