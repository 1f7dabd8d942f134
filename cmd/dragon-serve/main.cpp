#include "cli/tool.h"
#include "io/output.h"
#include "options.h"
#include "tools/serve/server.h"
#include "tools/serve/ucx_offer.h"

namespace dragon {
namespace {

ExitCode run(int argc, const char* const* argv, Log& log) {
  ServeOptions options;
  if (!options.parse(argc, argv)) return ExitCode::success;
  const serve::Settings settings = options.resolve();
  if (options.only_checks()) {
    const serve::UcxOffer ucx(settings, log);
    Output("-").commit("The configuration is valid.\n");
    return ExitCode::success;
  }
  log.use_levels(settings.log_level);
  serve::serve(
      settings, [&] { return options.resolve_security(settings.addresses); }, log);
  return ExitCode::success;
}

}  // namespace
}  // namespace dragon

int main(int argc, char** argv) {
  return dragon::run_tool("dragon-serve",
                          [&](dragon::Log& log) { return dragon::run(argc, argv, log); });
}
