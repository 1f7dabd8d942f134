#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "base/version.h"
#include "engine/worker_pool.h"
#include "tools/probe/challenge.h"
#include "tools/probe/survey.h"

namespace dragon::probe {
namespace {

class LocalProbe {
 public:
  LocalProbe(const WorkerSettings& settings, const ProbeOptions& options)
      : settings_(settings),
        options_(options),
        workers_(settings, AlgorithmSet().set(),
                 std::make_shared<Storage>(Root(), StorageSettings{}), inbox_) {
    finding_.capabilities = {.software = "DRAGON " + std::string(version()), .host = host_name()};
    if (!settings.gpus.enabled) finding_.gpu_absence = "they are not enabled in the configuration";
    workers_.start_gpus_once();
  }

  Finding run() {
    const Clock::time_point deadline = Clock::now() + options_.deadline;
    do {
      for (const WorkerEvent& event : inbox_->take_all(deadline))
        std::visit([&](const auto& kind) { note(kind); }, event);
    } while ((awaits_gpus_ || !challenges_.empty()) && Clock::now() < deadline);
    if (awaits_gpus_)
      finding_.connection_error = {protocol::ConnectionError::Kind::timed_out,
                                   "the GPUs have not started"};
    for (const auto& [id, challenge] : challenges_)
      finding_.tests[id] = "timed out (no digests came)";
    if (working_devices(finding_, WorkerKind::gpu) != 0) finding_.gpu_absence.clear();
    return finding_;
  }

 private:
  void note(const event::Joined& event) {
    std::vector<protocol::DeviceStatus>& devices = finding_.capabilities->devices;
    const auto id = ids_[event.worker] = static_cast<protocol::DeviceId>(devices.size());
    const WorkerInfo& info = event.info;
    devices.push_back({id, info.kind, info.name, "", info.abilities,
                       info.kind == WorkerKind::gpu ? info.memory_bytes : settings_.memory_bytes});
    if (options_.deep)
      event.worker->submit(
          challenges_.try_emplace(id, id, info.abilities.algorithms).first->second.task());
  }

  void note(const event::Finished& event) {
    conclude(event.worker, challenges_.contains(ids_.at(event.worker))
                               ? challenges_.at(ids_.at(event.worker)).examine(event.result)
                               : "");
  }
  void note(const event::Failed& event) { conclude(event.worker, event.cause); }
  void note(const event::Lost& event) {
    finding_.capabilities->devices[ids_.at(event.worker)].fault = event.cause;
    conclude(event.worker, event.cause);
  }
  void note(const event::Rejected& event) {
    finding_.capabilities->warnings.push_back(event.name + ": " + event.cause);
  }
  void note(const event::Notice& /*event*/) {}
  static void note(const event::Fatal& event) { throw WorkerError(event.subject, event.cause); }
  void note(const event::SearchBegan& /*event*/) { awaits_gpus_ = true; }
  void note(const event::SearchEnded& event) {
    if (event.kind != WorkerKind::gpu) return;
    awaits_gpus_ = false;
    finding_.gpu_absence = event.absence;
  }

  void conclude(const Worker* worker, const std::string& fault) {
    if (challenges_.erase(ids_.at(worker)) != 0) finding_.tests[ids_.at(worker)] = fault;
  }

  const WorkerSettings& settings_;
  const ProbeOptions& options_;
  std::shared_ptr<Inbox<WorkerEvent>> inbox_ = std::make_shared<Inbox<WorkerEvent>>();
  WorkerPool workers_;
  Finding finding_{.name = "local"};
  std::map<const Worker*, protocol::DeviceId> ids_;
  std::map<protocol::DeviceId, Challenge> challenges_;
  bool awaits_gpus_ = false;
};

}  // namespace

Finding probe_this_machine(const WorkerSettings& settings, const ProbeOptions& options) {
  WorkerSettings local = settings;
  local.use.clear();
  local.servers.clear();
  local.discovery.reset();
  return LocalProbe(local, options).run();
}

}  // namespace dragon::probe
