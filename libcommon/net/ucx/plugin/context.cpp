// The plugin's entry: configures UCX and opens it.
#include <array>

#include "net/ucx/plugin/worker.h"

namespace dragon::net::ucx {
namespace {

// Before 1.15, UCX takes a transport's setting only without the transport's name in front. It
// ignores the spellings that it does not know.
constexpr std::array<std::pair<const char*, const char*>, 10> kSettings{{
    // The receiver reads from the sender, so that no peer is ever given memory to write to.
    {"RNDV_SCHEME", "get_zcopy"},
    // Over TCP, a peer could otherwise write to any address at all.
    {"PUT_ENABLE", "n"},
    {"TCP_PUT_ENABLE", "n"},
    // connect() must not block an event loop.
    {"CONN_NB", "y"},
    {"TCP_CONN_NB", "y"},
    // Shared memory is otherwise left out when an endpoint is to survive its peer's death.
    {"MM_ERROR_HANDLING", "y"},
    {"MEMORY_INVALIDATE", "y"},
    {"CMA_MEMORY_INVALIDATE", "y"},
    // Only short announcements pass through these buffers.
    {"MM_RX_BUFS_GROW", "128"},
    {"WARN_INVALID_CONFIG", "n"},
}};

class UcpContext final : public Context {
 public:
  explicit UcpContext(const Devices& devices) {
    ucp_config_t* read = nullptr;
    require_ok("reading its settings", ::ucp_config_read(nullptr, nullptr, &read));
    const Owned<ucp_config_t, ::ucp_config_release> config(read);
    for (const auto& [name, value] : kSettings)
      require_ok(name, ::ucp_config_modify(config.get(), name, value));
    if (devices) {
      std::string list;
      for (const std::string& device : *devices) list += (list.empty() ? "" : ",") + device;
      require_ok("NET_DEVICES", ::ucp_config_modify(config.get(), "NET_DEVICES", list.c_str()));
    }

    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED;
    params.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
    params.mt_workers_shared = 1;
    ucp_context_h context = nullptr;
    require_ok("starting", ::ucp_init(&params, config.get(), &context));
    context_.reset(context);
  }

  std::unique_ptr<Link> make_link() override { return std::make_unique<Worker>(context_.get()); }

 private:
  Owned<ucp_context, ::ucp_cleanup> context_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Context* dragon_open_ucx_1(const Devices& devices) {
  capture_log();
  return std::make_unique<UcpContext>(devices).release();
}

}  // namespace dragon::net::ucx
