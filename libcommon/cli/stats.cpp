#include "cli/stats.h"

#include "formats/device_view.h"

namespace dragon {
namespace {

Json gpu_json(const GpuStats& stats) {
  return Json::object()
      .add("staging_bytes", stats.tuning.staging_bytes)
      .add("batch_bytes", stats.tuning.batch_bytes)
      .add("streams", stats.tuning.streams)
      .add("readers", stats.tuning.readers)
      .add("batches", stats.batches)
      .add("reading_seconds", stats.times.reading.count())
      .add("upload_seconds", stats.times.upload.count())
      .add("kernel_seconds", stats.times.kernels.count())
      .add("download_seconds", stats.times.download.count())
      .add("waiting_seconds", stats.times.waiting.count());
}

}  // namespace

std::string stats_json(const Outcome& outcome, const WorkerSettings& settings) {
  std::vector<Json> workers;
  for (const WorkerStats& worker : outcome.workers) {
    workers.push_back(Json::object()
                          .add("name", worker.info.name)
                          .add("kind", name_of(worker.info.kind))
                          .add("blocks", worker.tasks)
                          .add("bytes", worker.bytes)
                          .add("bytes_sent", worker.bytes_sent)
                          .add("errors", worker.errors));
    const TransportInfo& transport = worker.info.transport;
    if (!transport.name.empty()) workers.back().add("transport", transport.name);
    if (transport.name == "ucx") workers.back().add("ucx_transports", transport.ucx_transports);
    if (!transport.ucx_failure.empty()) workers.back().add("ucx_failure", transport.ucx_failure);
    if (worker.gpu) workers.back().add("gpu", gpu_json(*worker.gpu));
  }
  Json stats = Json::object();
  stats.add("files", outcome.files).add("bytes", outcome.bytes).add("failures", outcome.failures);
  stats.add("seconds", outcome.elapsed.count()).add("startup_seconds", outcome.startup.count());
  stats.add("retries", outcome.retries).add("simd", name_of(settings.level));
  return stats.add("workers", workers)
             .add("storage", devices_json(outcome.devices, settings.readers))
             .text() +
         "\n";
}

}  // namespace dragon
