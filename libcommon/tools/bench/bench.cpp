#include "tools/bench/bench.h"

#include "base/error.h"
#include "base/machine.h"
#include "base/timeouts.h"
#include "engine/workers/gpu/gpu.h"
#include "tools/bench/server_client.h"
#include "tools/bench/workload.h"

namespace dragon::bench {
namespace {

using Place = Workload::Place;

// The length of one sample: for the survey of all algorithms, for other local measurements, and for
// a network, which takes a while to get up to speed.
Seconds survey_length() { return 0.4 * timeouts().benchmark_sample; }
Seconds local_length() { return timeouts().benchmark_sample; }
Seconds remote_length() { return 4 * timeouts().benchmark_sample; }

std::string describe(const Recipe& recipe) {
  std::string text;
  for (const DigestSpec& spec : recipe.specs) {
    text.append(text.empty() ? "" : ",").append(name_of(spec));
    if (spec.lists_chunks()) text += " of " + chunking_of(spec) + " chunks";
  }
  return text;
}

std::vector<Recipe> usual_recipes() {
  std::vector<Recipe> recipes;
  for (const kernels::AlgorithmInfo& row : kernels::all_algorithms())
    recipes.push_back({{spec_named(row.name).value()}});
  for (const CutMode cut_mode : {CutMode::fixed_chunks, CutMode::content_defined_chunks}) {
    for (const Algorithm algorithm : {Algorithm::blake3, Algorithm::sha256, Algorithm::xxh128})
      recipes.push_back({{{algorithm, cut_mode, 16 * kKiB}}});
  }
  return recipes;
}

// Empty if the client uses it.
std::string absence_of_ucx(const RemoteSettings& server, const ServerClient& client) {
  if (client.transport().name == "ucx") return "";
  if (!client.capabilities().features.ucx) return "the server does not offer it";
  if (!client.transport().ucx_failure.empty()) return client.transport().ucx_failure;
  return server.route.transport == net::Transport::tcp ? "--transport is tcp"
                                                       : "with a key it needs --transport ucx";
}

class Benchmarks {
 public:
  Benchmarks(const Plan& plan, Log& log, const std::function<void(const std::string&)>& announce)
      : plan_(plan), recipe_(*plan.recipe), log_(log), announce_(announce), workload_(log) {}

  Figures run() {
    figures_.recipe = describe(recipe_);
    figures_.has_serial_digest = std::ranges::any_of(recipe_.specs, [](const DigestSpec& spec) {
      return spec.is_serial() && spec.cut_mode == CutMode::whole;
    });
    figures_.threads = plan_.workers.threads;
    figures_.processors = usable_processors();
    measure_storage_and_cpu();
    measure_gpus();
    WorkerSettings all = only(WorkerKind::cpu);
    if (!figures_.gpus.empty()) all.use.insert(WorkerKind::gpu);
    for (const RemoteSettings& server :
         plan_.workers.has_servers() ? plan_.workers.servers : std::vector<RemoteSettings>()) {
      figures_.servers.push_back(measure_server(server));
      if (!figures_.servers.back().end_to_end.bytes_per_second) continue;
      all.servers.push_back(server);
      all.use.insert(WorkerKind::remote);
    }
    announce_("all together");
    figures_.end_to_end = all.use.size() == 1
                              ? figures_.cpu_end_to_end
                              : workload_.measure(Place::page_cache, recipe_, all, remote_length());
    return figures_;
  }

 private:
  WorkerSettings only(WorkerKind kind) const {
    WorkerSettings workers = plan_.workers;
    workers.use = {kind};
    workers.servers.clear();
    return workers;
  }

  void measure_storage_and_cpu() {
    const WorkerSettings cpu = only(WorkerKind::cpu);
    announce_("storage");
    figures_.storage = plan_.paths.empty()
                           ? Figure::absent("no PATH was given")
                           : measure_storage(plan_.paths, cpu, log_, figures_.devices);
    figures_.readers = cpu.readers;
    figures_.cache = workload_.measure(Place::page_cache, {}, cpu, local_length());
    announce_("the CPU");
    figures_.cpu = workload_.measure(Place::memory, recipe_, cpu, local_length());
    figures_.cpu_end_to_end = workload_.measure(Place::page_cache, recipe_, cpu, local_length());
    for (const Recipe& other : plan_.with_other_recipes ? usual_recipes() : std::vector<Recipe>()) {
      if (other.specs != recipe_.specs)
        figures_.other_recipes.push_back(
            {describe(other), workload_.measure(Place::memory, other, cpu, survey_length())});
    }
  }

  void measure_gpus() {
    figures_.gpus_end_to_end = Figure::absent("there are fewer than two");
    if (!plan_.workers.allows(WorkerKind::gpu) ||
        (!plan_.workers.gpus.enabled && plan_.workers.use.empty())) {
      figures_.gpu_absence = "not to be used";
      return;
    }
    std::vector<int> devices;
    figures_.gpu_absence =
        benchmark_gpus(plan_.workers.gpu_settings({}), recipe_, log_, [&](const GpuBenchmark& gpu) {
          announce_(gpu.name);
          const auto time = [&](GpuBenchmark::Stage stage) {
            if (stage != GpuBenchmark::Stage::copy && !gpu.takes_recipe)
              return Figure::absent("a GPU does not take this recipe");
            return Figure::measure(survey_length(), [&](u64 bytes) {
              const Clock::time_point start = Clock::now();
              return Sample{gpu.run(stage, bytes), Clock::now() - start};
            });
          };
          figures_.gpus.push_back({gpu.name, time(GpuBenchmark::Stage::copy),
                                   time(GpuBenchmark::Stage::kernel),
                                   time(GpuBenchmark::Stage::both)});
          devices.push_back(gpu.device);
        });
    if (devices.empty() && plan_.workers.use.contains(WorkerKind::gpu))
      throw WorkerError("--use gpu", figures_.gpu_absence);

    const auto end_to_end = [&](std::vector<int> ids) {
      if (figures_.has_serial_digest || !figures_.gpus.front().both.bytes_per_second)
        return Figure::absent("a GPU does not take large files under this recipe");
      WorkerSettings workers = only(WorkerKind::gpu);
      workers.gpus.device_ids = std::move(ids);
      return workload_.measure(Place::page_cache, recipe_, workers, local_length());
    };
    for (size_t i = 0; i < devices.size(); ++i)
      figures_.gpus[i].end_to_end = end_to_end({devices[i]});
    if (devices.size() > 1) figures_.gpus_end_to_end = end_to_end(devices);
  }

  ServerFigures measure_server(const RemoteSettings& server) {
    announce_(server.name);
    ServerFigures figures{server.name};
    std::optional<ServerClient> client;
    try {
      client.emplace(server);
    } catch (const WorkerError& error) {
      if (plan_.workers.use.contains(WorkerKind::remote)) throw;
      figures.plain = figures.tls = figures.ucx = figures.lz4 = figures.read_and_sent =
          figures.end_to_end = Figure::absent(error.cause());
      return figures;
    }
    figures.is_on_this_machine = client->is_on_this_machine();
    for (const protocol::DeviceStatus& device : client->capabilities().devices)
      figures.devices.push_back(
          {device.name, client->measure_device(device, recipe_, local_length())});
    const std::string why_no_ucx = absence_of_ucx(server, *client);
    client.reset();

    const auto through = [&](Place place, const Recipe& recipe, Compression compression,
                             bool may_use_ucx = true) {
      WorkerSettings workers = only(WorkerKind::remote);
      workers.servers = {server};
      workers.servers[0].compression = compression;
      workers.servers[0].shares.clear();
      workers.servers[0].route.transport =
          may_use_ucx && why_no_ucx.empty() ? net::Transport::ucx : net::Transport::tcp;
      return workload_.measure(place, recipe, workers, remote_length());
    };
    const Figure link = through(Place::memory, {}, Compression::off, false);
    figures.plain = server.route.key ? Figure::absent("the server needs TLS") : link;
    figures.tls = server.route.key ? link : Figure::absent("no key was given");
    figures.ucx = why_no_ucx.empty() ? through(Place::memory, {}, Compression::off)
                                     : Figure::absent(why_no_ucx);
    figures.lz4 = through(Place::memory_half_zero, {}, Compression::lz4);
    figures.read_and_sent = through(Place::page_cache, {}, Compression::off);
    const bool any_can = std::ranges::any_of(
        figures.devices, [](const NamedFigure& device) { return device.figure.rate() > 0; });
    figures.end_to_end = any_can ? through(Place::page_cache, recipe_, server.compression)
                                 : Figure::absent("it does not take this recipe");
    return figures;
  }

  const Plan& plan_;
  const Recipe& recipe_;
  Log& log_;
  const std::function<void(const std::string&)>& announce_;
  Workload workload_;
  Figures figures_;
};

}  // namespace

Figures measure_stages(const Plan& plan, Log& log,
                       const std::function<void(const std::string&)>& announce) {
  return Benchmarks(plan, log, announce).run();
}

Figures sweep_servers(const Plan& plan, const std::function<void(const std::string&)>& announce) {
  Figures figures;
  for (const RemoteSettings& server : plan.workers.servers) {
    announce(server.name);
    const auto sweep = [&](net::Transport transport) {
      RemoteSettings settings = server;
      settings.route.transport = transport;
      ServerClient client(settings);
      figures.servers.push_back(
          {.name = server.name, .sweep = client.sweep(), .transport = client.transport().name});
    };
    sweep(server.route.transport);
    if (figures.servers.back().transport == "ucx") sweep(net::Transport::tcp);
  }
  return figures;
}

}  // namespace dragon::bench
