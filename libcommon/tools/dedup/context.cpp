#include "tools/dedup/context.h"

namespace dragon::dedup {

Context::Context(const Settings& given_settings, const Hooks& given_hooks, Log& given_log)
    : settings(given_settings),
      hooks(given_hooks),
      log(given_log),
      storage(std::make_shared<Storage>(
          settings.split.directory ? Root(*settings.split.directory, Root::Absolute::as_they_are)
                                   : Root(),
          StorageSettings{.readers = settings.workers.readers,
                          .rate = settings.workers.rate,
                          .is_direct = settings.workers.is_direct,
                          .keeps_access_times = true})),
      catalogue(settings.index_bytes) {}

u64 Context::in_blocks(u64 bytes, size_t file_system_index) const {
  const u64 block_bytes = file_system(file_system_index).block_bytes;
  return divide_up(bytes, block_bytes) * block_bytes;
}

unsigned Context::threads_for(const File& file) const {
  constexpr unsigned kThreadsPerCore = 4;
  constexpr unsigned kThreadsMax = 32;
  const DeviceInfo& device = storage->device_of(file).info();
  const unsigned wanted = settings.workers.readers != 0 ? settings.workers.readers
                          : device.kind == DeviceKind::rotational
                              ? device.spindles
                              : kThreadsPerCore * settings.workers.threads;
  return std::min(wanted, kThreadsMax);
}

void Context::report_failure(const std::string& path, const std::string& cause) {
  log.message(path, cause);
  ++report.failures;
}

void Context::fail(FileNumber file, const std::string& cause) {
  if (catalogue.drop_candidate(file)) report_failure(catalogue.file(file).path, cause);
}

void Context::fail(FileNumber file, const InputError& error) {
  if (error.kind != InputError::Kind::changed && !error.is_absence() && !error.is_wrong_type())
    return fail(file, error.text());
  if (catalogue.drop_candidate(file)) ++report.changed_files;
}

void Context::skip_file_system(size_t index, const std::string& cause) {
  log.message(file_system(index).name, cause + "; it is skipped");
  report.skipped_file_systems.push_back(file_system(index).name);
}

void Context::show_progress(Phase phase, const Progress& progress) {
  if (Clock::now() < next_tick_) return;
  hooks.on_tick(phase, progress);
  next_tick_ = Clock::now() + kTick;
}

}  // namespace dragon::dedup
