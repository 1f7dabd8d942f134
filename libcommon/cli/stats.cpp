#include "cli/stats.h"

#include <fmt/core.h>
#include <sys/sysmacros.h>

#include "formats/json.h"

namespace dragon {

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
  }
  std::vector<Json> disks;
  for (const Storage::DiskSummary& disk : outcome.disks) {
    disks.push_back(Json::object()
                        .add("device", fmt::format("{}:{}", major(disk.device), minor(disk.device)))
                        .add("rotational", disk.rotational)
                        .add("readers", disk.readers_max == 0 ? Json() : Json(disk.readers_max)));
  }
  Json stats = Json::object();
  stats.add("files", outcome.files).add("bytes", outcome.bytes).add("failures", outcome.failures);
  stats.add("seconds", outcome.elapsed.count()).add("startup_seconds", outcome.startup.count());
  stats.add("retries", outcome.retries).add("simd", name_of(settings.level));
  return stats.add("workers", workers).add("storage", disks).text() + "\n";
}

}  // namespace dragon
