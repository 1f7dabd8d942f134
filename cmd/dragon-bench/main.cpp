#include <unistd.h>

#include <future>

#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/recipe_options.h"
#include "cli/tool.h"
#include "cli/worker_options.h"
#include "io/output.h"
#include "tools/bench/bench.h"
#include "tools/bench/formats.h"

namespace dragon {
namespace {

CommandLine::Text help_text() {
  return {
      "dragon-bench", "[PATH...]",
      "Measure each stage apart, and say what limits a run and whether a GPU or a server pays.\n"
      "A PATH adds real storage, which is only read.\n" +
          RecipeOptions::help() + "\n" + WorkerOptions::help(),
      "  dragon-bench\n"
      "  dragon-bench -a sha256 --chunks 16K --remote gpu1.example.org /data\n"
      "  dragon-bench --sweep --remote gpu1.example.org --plot link.svg\n"};
}

ExitCode run(int argc, const char* const* argv, Log& log) {
  CommandLine line(help_text());
  RecipeOptions recipe;
  WorkerOptions workers;
  bool sweep = false;
  std::optional<std::string> format;
  std::optional<std::string> plot;
  recipe.declare(line);
  line.flag("--sweep", sweep, "instead, time messages of each size to the servers and back");
  line.section("Output");
  line.option("--format", "text|json", format, "default text");
  line.option("--plot", "FILE", plot, "also draw the figures, as SVG");
  workers.declare(line);
  const auto operands = line.parse(argc, argv);
  if (!operands) return ExitCode::success;

  const bool is_json = Value{"--format", format.value_or("text")}.choice({"text", "json"}) == 1;
  bench::Plan plan{recipe.resolve(), recipe.algorithms.empty() && !recipe.chunks, workers.resolve(),
                   *operands};
  plan.workers.discover_servers_now();
  if (plan.workers.servers.empty() && (sweep || plan.workers.use.contains(WorkerKind::remote)))
    throw UsageError(sweep ? "--sweep" : "--use remote",
                     "no server is configured; name one with --remote");
  if (sweep && !operands->empty())
    throw UsageError("--sweep", "it times the link alone, and takes no PATH");
  if (sweep)
    line.refuse({"--algorithm", "--chunks", "--part-size"}, "--sweep times the link alone");
  Output output("-");
  const auto plot_file = plot ? std::make_unique<Output>(Value{"--plot", *plot}.path()) : nullptr;

  const auto announce = [&, shows = ::isatty(STDERR_FILENO) == 1](const std::string& what) {
    if (shows)
      log.show_status(what.empty() ? Lines() : Lines{"Measuring " + escape_controls(what)});
  };
  // An event loop blocks SIGPIPE on its thread, so keep it off the one that writes to stdout.
  auto measuring = start_async([&] {
    return sweep ? bench::sweep_servers(plan, announce)
                 : bench::measure_stages(plan, log, announce);
  });
  measuring.wait();
  announce("");
  const bench::Rendering rendering =
      (sweep ? bench::render_sweep : bench::render_stages)(measuring.get(), output.is_terminal());
  if (plot_file) plot_file->commit(rendering.svg);
  output.write(is_json ? rendering.json : rendering.text);
  output.commit();
  return ExitCode::success;
}

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  return dragon::run_tool("dragon-bench",
                          [&](dragon::Log& log) { return dragon::run(argc, argv, log); });
}
