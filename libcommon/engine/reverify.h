// Reads one file again, on the local CPU alone, before anything bad is said of it.
#pragma once

#include "engine/pipeline.h"
#include "engine/sources/file_source.h"

namespace dragon {

// `file` has the file as its one operand. It may be called from inside another run's report.
inline void reverify(SplitSettings file, const RecipePtr& recipe, WorkerSettings workers,
                     ResultSink& report, Log& log,
                     const std::function<void(const Progress&)>& on_tick = {}) {
  workers.use = {WorkerKind::cpu};
  // Some file systems have reported data as holes, which may be why the first reading differed.
  workers.reads_holes = true;
  file.walk.files_only = file.walk.refuses_special_files = true;
  FileSource source(std::move(file));
  run_pipeline({.source = source,
                .report = report,
                .recipe = recipe,
                .workers = workers,
                .on_tick = on_tick,
                .logs_failures = false},
               log);
}

}  // namespace dragon
