// The options that say which servers to use and how, as typed, and the client's configuration file.
#pragma once

#include <map>

#include "cli/command_line.h"
#include "cli/config/section.h"
#include "engine/workers/remote/remote.h"
#include "net/address.h"

namespace dragon {

struct RemoteOptions {
  void declare(CommandLine& line);
  // Just discovery, --config and --key-file, for a tool that takes its servers as operands.
  void declare_access(CommandLine& line);

  // --config, else $DRAGON_CONFIG, else dragon_gpu.yaml in its usual places, else nothing.
  std::optional<std::string> config_path() const;
  Section load_file() const;
  // Addresses on the command line replace the file's list. One that matches an entry's name uses
  // that entry.
  std::vector<RemoteSettings> resolve(const Section& file,
                                      u16 default_port = net::kPortDefault) const;
  // Returns nullopt unless --discover or the `discover` key asks for it.
  std::optional<Discovery> resolve_discovery(const Section& file) const;

  std::string address_option = "--remote";  // For messages.
  std::vector<std::string> addresses;
  std::optional<std::string> config;
  std::optional<std::string> key_file;
  std::optional<std::string> transport;
  std::optional<std::string> compress;
  std::vector<std::string> shared;
  std::optional<std::string> connections;
  std::optional<std::string> priority;
  bool discovers = false;
  std::optional<std::string> discovery_port;

 private:
  using Keys = std::map<std::string, net::KeyPtr>;

  RemoteSettings settings_for(const Section& file, const Section& entry,
                              const net::Address& address, Keys& keys) const;
};

}  // namespace dragon
