#include "tools/bench/figures.h"

#include "base/limits.h"

namespace dragon::bench {

Figure Figure::of(const std::vector<Sample>& samples) {
  std::vector<double> rates;
  std::vector<double> costs;
  for (const Sample& sample : samples) {
    if (sample.bytes == 0) continue;
    rates.push_back(static_cast<double>(sample.bytes) / sample.time.count());
    costs.push_back(sample.processor_time.count() / static_cast<double>(sample.bytes));
  }
  if (rates.empty()) return absent("there was nothing to read");
  return {Spread::of(rates), Spread::of(costs).median};
}

Figure Figure::measure(Seconds length, const std::function<Sample(u64 bytes)>& run) {
  constexpr size_t kSamples = 5;
  constexpr double kGrowthMax = 16;
  Sample last = run(kMiB);
  const auto bytes_for_length = [&] {
    return static_cast<u64>(static_cast<double>(last.bytes) *
                            std::min(length / last.time, kGrowthMax));
  };
  while (last.time < length / 3) last = run(bytes_for_length());
  std::vector<Sample> samples(kSamples);
  std::ranges::generate(samples, [&, bytes = bytes_for_length()] { return run(bytes); });
  return of(samples);
}

}  // namespace dragon::bench
