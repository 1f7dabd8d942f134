#include "net/ucx/loader.h"

#include <dlfcn.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/error.h"

namespace dragon::net::ucx {
namespace {

OpenContext* load_plugin() {
#ifdef DRAGON_UCX_PLUGIN
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / DRAGON_UCX_PLUGIN;
  // As it is loaded, UCX takes over SIGHUP and the signals of a crash, for debugging.
  std::map<int, struct sigaction> actions;
  for (const int signal : {SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV})
    ::sigaction(signal, nullptr, &actions[signal]);
  void* const plugin = ::dlopen(path.lexically_normal().c_str(), RTLD_NOW | RTLD_LOCAL);
  for (const auto& [signal, action] : actions) ::sigaction(signal, &action, nullptr);
  void* const entry = plugin != nullptr ? ::dlsym(plugin, kOpenContextSymbol) : nullptr;
  if (entry == nullptr) throw std::runtime_error(::dlerror());
  return reinterpret_cast<OpenContext*>(entry);
#else
  throw std::runtime_error("this program was built without it");
#endif
}

}  // namespace

Context& context_for(const Devices& devices) try {
  static OpenContext* const open = load_plugin();
  static std::mutex mutex;
  static std::map<Devices, std::unique_ptr<Context>> contexts;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Context>& context = contexts[devices];
  if (!context) context.reset(open(devices));
  return *context;
} catch (const std::runtime_error& error) {
  throw Error("UCX", error.what());
}

}  // namespace dragon::net::ucx
