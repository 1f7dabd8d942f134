#include "tools/bench/verdict.h"

#include <fmt/core.h>

#include "engine/schedule/strategy.h"

namespace dragon::bench {
namespace {

// A smaller gain is lost in the noise.
constexpr double kGainMin = 0.1;

// Above this utilisation, the CPUs count as a stage's bottleneck.
constexpr double kBusy = 0.7;

// A worker other than the CPU.
struct Helper {
  std::string name;
  double capacity;
  double cost;  // Local CPU seconds per byte, reading included.
  std::string limit;
};

std::string rate_text(double bytes_per_second) { return format_bytes(bytes_per_second) + "/s"; }

std::string link_text(double bits_per_second) {
  std::string text = rate_text(bits_per_second);
  return text.replace(text.find('B'), 1, "b");
}

class Model {
 public:
  explicit Model(const Figures& figures)
      : figures_(figures),
        has_path_(figures.storage.bytes_per_second.has_value()),
        source_(has_path_ ? figures.storage : figures.cache),
        // If reading keeps the threads busy, they are the limit and the disk is not.
        waits_for_storage_(has_path_ && source_.rate() * source_.cost < kBusy * hashers()) {}

  double local_cost() const { return read_cost() + hashers() / figures_.cpu.rate(); }
  bool waits_for_storage() const { return waits_for_storage_; }

  Helper helper_for(const GpuFigures& gpu) const {
    return {gpu.name, gpu.end_to_end.rate(),
            gpu.end_to_end.cost - figures_.cache.cost + read_cost(),
            gpu.end_to_end.rate() < 0.8 * gpu.both.rate() ? "the threads that feed " + gpu.name
            : gpu.kernel.rate() < gpu.copy.rate()         ? "the kernel on " + gpu.name
                                                          : "the bus to " + gpu.name};
  }

  Helper helper_for(const ServerFigures& server) const {
    double devices = 0;
    double device_seconds = 0;
    for (const NamedFigure& device : server.devices) {
      devices += device.figure.rate();
      device_seconds += device.figure.rate() * device.figure.cost;
    }
    // Reading and sending share the caches, so they are timed together. If they keep the processors
    // nearly busy, the rest of the time is lost in passing bytes from thread to thread.
    const Figure& sending = server.read_and_sent;
    const double link = sending.rate();
    const double cost = link * sending.cost > kBusy * figures_.processors
                            ? figures_.processors / link
                            : sending.cost;
    return {server.name, std::min(link, devices),
            cost - figures_.cache.cost + read_cost() + (devices > 0 ? device_seconds / devices : 0),
            (link < devices ? "the link to " : "the devices of ") + server.name};
  }

  // As in the scheduler, CPU time goes first to the helpers that need the least of it per byte.
  Prediction predict(std::vector<Helper> helpers, bool with_cpu) const {
    std::ranges::sort(helpers, {}, &Helper::cost);
    Prediction prediction;
    double processors_left = figures_.processors;
    double largest_share = 0;
    const auto add = [&](double capacity, double cost, const std::string& limit) {
      const double affordable = std::max(processors_left, 0.0) / cost;
      const double share = std::min(capacity, affordable);
      prediction.bytes_per_second += share;
      processors_left -= share * cost;
      if (share > largest_share)
        prediction.bottleneck = affordable <= capacity ? "this machine's processors" : limit;
      largest_share = std::max(largest_share, share);
    };
    for (const Helper& helper : helpers) {
      if (!with_cpu || is_worthwhile(helper)) add(helper.capacity, helper.cost, helper.limit);
    }
    if (with_cpu) add(hashers() / local_cost(), local_cost(), "the number of threads");
    if (waits_for_storage_ && source_.rate() < prediction.bytes_per_second) {
      prediction.bytes_per_second = source_.rate();
      prediction.bottleneck = "the storage";
    }
    return prediction;
  }

  bool is_worthwhile(const Helper& helper) const {
    return helper.capacity > 0 &&
           (figures_.threads < figures_.processors || helper.cost < kWorthwhileCost * local_cost());
  }

  // The net gain per byte sent to the helper, after the local hashing that its CPU cost displaces.
  double net_gain_of(const Helper& helper) const {
    return figures_.threads < figures_.processors ? 1 : 1 - helper.cost / local_cost();
  }

 private:
  double hashers() const { return std::min(figures_.threads, figures_.processors); }
  double read_cost() const { return source_.cost; }

  const Figures& figures_;
  bool has_path_;
  const Figure& source_;
  bool waits_for_storage_;
};

void add_server_advice(const Figures& figures, const Model& model, Verdict& verdict) {
  const Prediction& local = verdict.predictions.front();
  const double tenth = 8 * kGainMin * local.expected();
  if (local.bottleneck == "the storage") {
    verdict.sentences.emplace_back(
        "No GPU or link can help, since the bytes come no faster. Only servers that read the "
        "storage by another way could: see --shared.");
    return;
  }
  if (figures.servers.empty()) {
    verdict.worthwhile_link_rate = tenth;
    verdict.sentences.push_back(
        fmt::format("A server would start to pay, adding a tenth, on a link of {} at the least, "
                    "and match this machine on {}.",
                    link_text(tenth), link_text(8 * local.expected())));
  }
  for (const ServerFigures& server : figures.servers) {
    const Helper helper = model.helper_for(server);
    if (helper.capacity == 0) {
      verdict.sentences.push_back(
          fmt::format("{} cannot be used: {}.", server.name, server.end_to_end.absence));
    } else if (!model.is_worthwhile(helper)) {
      verdict.sentences.push_back(fmt::format(
          "{} does not pay on any link: {}.", server.name,
          server.is_on_this_machine ? "it shares this machine's processors"
                                    : "sending it a byte costs about as much as hashing the byte "
                                      "here. With --shared it would need none sent"));
    } else {
      const double needed = tenth / model.net_gain_of(helper);
      verdict.worthwhile_link_rate =
          std::min(needed, verdict.worthwhile_link_rate.value_or(needed));
      verdict.sentences.push_back(
          fmt::format("{} starts to pay, adding a tenth, on a link of {}; this one moves {}.",
                      server.name, link_text(needed), link_text(8 * server.link().rate())));
    }
  }
}

}  // namespace

Verdict judge(const Figures& figures) {
  const Model model(figures);
  Verdict verdict;
  const auto consider = [&](std::string choice, std::string options,
                            const std::vector<Helper>& helpers, bool with_cpu,
                            const Figure& measured) {
    Prediction prediction = model.predict(helpers, with_cpu);
    if (prediction.bytes_per_second == 0) return;
    prediction.choice = std::move(choice);
    prediction.options = std::move(options);
    if (!figures.storage.bytes_per_second) prediction.measured = measured;
    verdict.predictions.push_back(std::move(prediction));
    // Both the prediction and the measurement must gain, so that noise in one does not decide.
    const Prediction& rival = verdict.predictions[verdict.best];
    if (verdict.predictions.back().bytes_per_second > (1 + kGainMin) * rival.bytes_per_second &&
        verdict.predictions.back().expected() > rival.expected())
      verdict.best = verdict.predictions.size() - 1;
  };

  consider("the CPU alone", "--use cpu", {}, true, figures.cpu_end_to_end);
  std::vector<Helper> helpers;
  for (const GpuFigures& gpu : figures.gpus) helpers.push_back(model.helper_for(gpu));
  if (!helpers.empty())
    consider("the CPU and GPUs", "--use cpu,gpu", helpers, true,
             figures.servers.empty() ? figures.end_to_end : Figure());
  std::string all_servers;
  for (const ServerFigures& server : figures.servers) {
    if (!server.end_to_end.bytes_per_second) continue;
    helpers.push_back(model.helper_for(server));
    all_servers += (all_servers.empty() ? "--remote " : " --remote ") + server.name;
    consider(server.name + " alone", "--use remote --remote " + server.name, {helpers.back()},
             false, server.end_to_end);
  }
  if (!all_servers.empty())
    consider("all together", all_servers, helpers, true, figures.end_to_end);

  const Prediction& best = verdict.predictions[verdict.best];
  verdict.sentences.push_back(fmt::format(
      "Expect {} for {}, {}. The bottleneck is {}.", rate_text(best.expected()), figures.recipe,
      figures.storage.bytes_per_second ? "from this storage" : "from the page cache",
      best.bottleneck));
  if (figures.has_serial_digest)
    verdict.sentences.emplace_back(
        "That is for many files: one file under this digest runs on one core, wherever it is "
        "sent.");
  for (const GpuFigures& gpu : figures.gpus) {
    if (!model.is_worthwhile(model.helper_for(gpu)) || verdict.best == 0)
      verdict.sentences.push_back(gpu.name + " adds little or nothing.");
  }
  add_server_advice(figures, model, verdict);
  verdict.sentences.push_back(fmt::format("Use {}: dragon-hash {}", best.choice, best.options));
  return verdict;
}

}  // namespace dragon::bench
