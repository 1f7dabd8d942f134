#include <unistd.h>

#include "cli/tool.h"
#include "options.h"
#include "tools/diff/diff.h"

namespace dragon {
namespace {

void serve(Log& log) {
  std::unique_ptr<Engine> engine;
  diff::serve_side(STDIN_FILENO, STDOUT_FILENO, [&](const diff::Request& request) {
    const WorkerSettings workers = workers_for(request.options);
    engine = diff::start_engine(workers, request, log);
    return diff::SideResources{engine.get(), workers.walk_threads()};
  });
}

ExitCode run(int argc, const char* const* argv, Log& log) {
  const std::optional<DiffOptions> options = parse_diff_options(argc, argv);
  if (!options) return ExitCode::success;
  if (options->is_server) {
    serve(log);
    return ExitCode::success;
  }

  Output output("-");
  ProgressDisplay display(log, options->progress);
  display.clear_before_writing_to(output);
  const diff::Verdict verdict = diff::compare(
      options->settings, output, log, [&](const Progress& progress) { display.update(progress); });
  output.commit();
  display.finish();
  if (options->prints_summary) {
    for (const std::string& line : verdict.summary) log.message(line, Log::Level::info);
  }
  return verdict.is_incomplete     ? ExitCode::error
         : verdict.has_differences ? ExitCode::some_files_failed
                                   : ExitCode::success;
}

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  return dragon::run_tool("dragon-diff",
                          [&](dragon::Log& log) { return dragon::run(argc, argv, log); });
}
