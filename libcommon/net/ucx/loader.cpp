#include "net/ucx/loader.h"

#include <dlfcn.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/machine.h"

namespace dragon::net::ucx {
namespace {

constexpr size_t kDescriptorsPerLink = 16;

std::mutex mutex;
std::atomic<size_t> link_count = 0;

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
  // NOLINTNEXTLINE(concurrency-mt-unsafe): in glibc each thread has its own message
  if (entry == nullptr) throw std::runtime_error(::dlerror());
  return reinterpret_cast<OpenContext*>(entry);
#else
  throw std::runtime_error("this program was built without it");
#endif
}

// UCX aborts if it runs out of descriptors at the wrong moment.
void require_spare_descriptors() {
  for (std::array<Descriptor, 4 * kDescriptorsPerLink> room; Descriptor & spare : room) {
    spare = Descriptor(::eventfd(0, EFD_CLOEXEC));
    if (!spare) throw std::runtime_error("too few descriptors are free; see ulimit -n");
  }
}

// They may have an eighth of the descriptors, since most are promised to readers and connections.
size_t affordable_links() {
  return std::min(limits::kUcxConnectionsMax, raise_descriptor_limit() / 8 / kDescriptorsPerLink);
}

// Call it with `mutex` locked.
Context& context_for(const Devices& devices) {
  require_spare_descriptors();
  static OpenContext* const open = load_plugin();
  static std::map<Devices, std::unique_ptr<Context>> contexts;
  std::unique_ptr<Context>& context = contexts[devices];
  if (!context) context.reset(open(devices));
  return *context;
}

}  // namespace

void start(const Devices& devices) try {
  const std::lock_guard lock(mutex);
  context_for(devices);
} catch (const std::runtime_error& error) {
  throw Error("UCX", error.what());
}

std::shared_ptr<Link> make_link(const Devices& devices) try {
  const std::lock_guard lock(mutex);
  if (const size_t most = affordable_links(); link_count >= most) {
    throw std::runtime_error("there is room for only " + counted(most, "connection") +
                             (most < limits::kUcxConnectionsMax ? "; see ulimit -n" : ""));
  }
  std::unique_ptr<Link> link = context_for(devices).make_link();
  ++link_count;
  return {link.release(), [](Link* ended) {
            std::default_delete<Link>()(ended);
            --link_count;
          }};
} catch (const std::runtime_error& error) {
  throw Error("UCX", error.what());
}

}  // namespace dragon::net::ucx
