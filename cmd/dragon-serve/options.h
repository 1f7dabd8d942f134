// dragon-serve's command line as typed, and the settings that it gives with gpu_server.yaml.
#pragma once

#include "base/limits.h"
#include "cli/local_options.h"
#include "cli/remote_options.h"
#include "tools/serve/settings.h"

namespace dragon {

constexpr u64 kServerMemoryBytesDefaultMin = 256 * kMiB;
constexpr u64 kServerMemoryBytesDefaultPerThread = 32 * kMiB;

class ServeOptions {
 public:
  // Returns false after --help or --version.
  bool parse(int argc, const char* const* argv);

  // Reads the configuration file and the key, each time that it is called.
  serve::Settings resolve() const;
  // Rereads only the security settings, for SIGHUP. `addresses` are those being listened on.
  serve::Security resolve_security(const std::vector<net::Address>& addresses) const {
    return security_in(load_file(), addresses);
  }

  bool only_checks() const { return check_config_; }

 private:
  Section load_file() const;
  std::vector<net::Address> addresses_in(const Section& server) const;
  void add_upstream_servers(const Section& file, serve::Settings& settings) const;
  serve::Security security_in(const Section& file,
                              const std::vector<net::Address>& addresses) const;

  LocalOptions local_{{"cpu,gpu,remote", limits::kServerMemoryBytesMin,
                       kServerMemoryBytesDefaultMin, kServerMemoryBytesDefaultPerThread}};
  std::optional<std::string> config_;
  bool check_config_ = false;
  std::vector<std::string> bind_;
  std::optional<std::string> port_;
  std::optional<std::string> unix_;
  std::optional<std::string> transport_;
  std::optional<std::string> max_clients_;
  std::optional<std::string> log_level_;
  std::vector<std::string> allow_;
  std::optional<std::string> key_file_;
  std::vector<std::string> exports_;
  bool is_on_stdio_ = false;
  bool announces_ = false;
  std::optional<std::string> discovery_port_;
  std::optional<std::string> metrics_;
  std::vector<std::string> remotes_;
  std::optional<std::string> remote_key_file_;
};

}  // namespace dragon
