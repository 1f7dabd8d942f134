#include "cli/remote_options.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/machine.h"
#include "net/address.h"

namespace dragon {
namespace {

// Long enough to type a password.
constexpr std::chrono::seconds kSshTimeoutDefault{30};

const Section::Keys kFileKeys{"local_gpus",
                              "remote_gpus",
                              "prefer_local",
                              "connection_timeout_ms",
                              "use",
                              "threads",
                              "memory",
                              "readers",
                              "io_timeout",
                              "key_file",
                              "transport",
                              "compress",
                              "shared",
                              "connections",
                              "rate",
                              "direct",
                              "strategy",
                              "local_saturation_percent",
                              "score_threshold",
                              "cross_check_percent",
                              "priority",
                              "discover",
                              "discovery_port"};
const Section::Keys kServerKeys{"name",     "hostname",    "port",
                                "enabled",  "key_file",    "compress",
                                "shared",   "connections", "connection_timeout_ms",
                                "priority", "transport"};

// Relative $XDG_CONFIG_HOME and $HOME are ignored: the owner of the current directory could
// otherwise choose which servers get the data.
std::optional<std::string> default_config_path() {
  const auto directory = [](const char* variable, const std::string& below) {
    const std::optional<std::string> value = environment_variable(variable);
    return value && value->starts_with('/') ? std::optional(*value + below) : std::nullopt;
  };
  const std::optional<std::string> own = directory("XDG_CONFIG_HOME", "");
  for (const auto& place :
       {own ? own : directory("HOME", "/.config"), std::optional<std::string>("/etc")}) {
    if (!place) continue;
    const std::string path = *place + "/dragon/dragon_gpu.yaml";
    if (::access(path.c_str(), F_OK) == 0) return path;
  }
  return {};
}

Share share_from(const Value& value) {
  const size_t equals = value.text.find('=');
  const std::string local =
      Value{value.source, value.text.substr(0, equals), value.directory}.path();
  const std::string remote = equals == std::string::npos ? local : value.text.substr(equals + 1);
  if (equals != std::string::npos && !remote.starts_with('/'))
    value.refuse("the server's path must be absolute");
  const std::optional<std::string> real = Root().real_path(local);
  // A missing directory is an error only in an option: one in the file may just be unmounted.
  if (!real && value.source.starts_with("--")) value.refuse("there is no such directory");
  return {tidy_directory(real.value_or(local)), tidy_directory(remote)};
}

net::Address address_in(const Section& entry, u16 default_port) {
  const std::optional<Value> host = entry.value("hostname");
  if (!host) throw UsageError(entry.place(), "a server needs a hostname");
  const std::optional<Value> port = entry.value("port");
  const u16 number = port ? static_cast<u16>(port->count(1, 0xffff)) : default_port;
  net::Address address = net::Address::parse(host->subject(), host->text, number);
  if (port && address.kind == net::Address::Kind::ssh && address.port == 0) address.port = number;
  return address;
}

}  // namespace

void RemoteOptions::declare(CommandLine& line) {
  line.section("Servers");
  line.repeatable("--remote", "ADDRESS", addresses,
                  "also use this dragon-serve: HOST[:PORT], unix:PATH or ssh://HOST");
  declare_access(line);
  line.option("--transport", "auto|tcp|ucx", transport,
              "for the data (default auto: UCX if the server offers it)");
  line.option("--compress", "auto|lz4|off", compress,
              "compress what is sent (default auto: while it is faster)");
  line.repeatable("--shared", "LOCAL[=REMOTE]", shared,
                  "the servers see this directory too, and read it themselves");
  line.option("--connections", "N", connections,
              "to each server (default: up to 4, by the number of threads)");
  line.option("--priority", "low|normal|high", priority,
              "weights this run's share of a busy server");
}

void RemoteOptions::declare_access(CommandLine& line) {
  line.flag("--discover", discovers, "also find servers that --announce, by broadcast");
  line.option("--discovery-port", "N", discovery_port, "the UDP port to ask on (default 9876)");
  line.option("--config", "FILE", config, "read this instead of dragon_gpu.yaml");
  line.option("--key-file", "FILE", key_file,
              "use TLS with the key in FILE, which the servers share");
}

std::optional<std::string> RemoteOptions::config_path() const {
  if (config) return Value{"--config", *config}.path();
  const std::optional<std::string> named = environment_variable("DRAGON_CONFIG");
  return named ? named : default_config_path();
}

Section RemoteOptions::load_file() const {
  const std::optional<std::string> path = config_path();
  return path ? Section::load(*path, kFileKeys) : Section();
}

// Precedence: the command line, then the server's entry, then the file's top-level keys.
RemoteSettings RemoteOptions::settings_for(const Section& file, const Section& entry,
                                           const net::Address& address, Keys& keys) const {
  const auto pick = [&](const char* option, const std::optional<std::string>& given,
                        const char* key) {
    const std::optional<Value> value = entry.pick(option, given, key);
    return value ? value : file.value(key);
  };
  for (const Section* section : {&entry, &file}) section->refuse_if_empty("key_file");
  const bool is_ssh = address.kind == net::Address::Kind::ssh;
  const std::optional<Value> name = entry.value("name");
  RemoteSettings server{name ? name->text : address.text(), {address}};
  if (const auto value = pick("--key-file", key_file, "key_file")) {
    net::KeyPtr& key = keys[value->path()];
    if (!key) key = net::Key::load(value->path());
    if (!is_ssh) server.route.key = key;
  }
  if (is_ssh) server.route.timeout = kSshTimeoutDefault;
  if (const auto value = pick("", {}, "connection_timeout_ms"))
    server.route.timeout = std::chrono::milliseconds(value->count(1, 3'600'000));
  server.route.transport = net::Transport::automatic;
  if (const auto value = pick("--transport", transport, "transport"))
    server.route.transport = static_cast<net::Transport>(value->choice(net::kTransportNames));
  if (const auto value = pick("--compress", compress, "compress"))
    server.compression = static_cast<Compression>(value->choice({"auto", "lz4", "off"}));
  if (const auto value = pick("--connections", connections, "connections"))
    server.connections = static_cast<unsigned>(value->count(1, limits::kConnectionsMax));
  if (const auto value = pick("--priority", priority, "priority"))
    server.priority = static_cast<protocol::Priority>(value->choice({"low", "normal", "high"}));
  const std::vector<Value> shares = entry.pick("--shared", shared, "shared");
  for (const Value& share : shares.empty() ? file.list("shared") : shares) {
    server.shares.push_back(share_from(share));
    if (is_ssh) server.route.exports.push_back(server.shares.back().remote);
  }
  return server;
}

std::optional<Discovery> RemoteOptions::resolve_discovery(const Section& file) const {
  const std::optional<Value> port = file.pick("--discovery-port", discovery_port, "discovery_port");
  const u16 number = port ? static_cast<u16>(port->count(1, 0xffff)) : net::kPortDefault;
  const std::optional<Value> wanted = file.value("discover");
  // Addresses on the command line turn off the file's `discover` key.
  if (!discovers && !(wanted && wanted->boolean() && addresses.empty())) {
    if (discovery_port)
      throw UsageError("--discovery-port", "it means something only with --discover");
    return {};
  }
  Keys keys;
  return Discovery{number, settings_for(file, {}, {}, keys)};
}

std::vector<RemoteSettings> RemoteOptions::resolve(const Section& file, u16 default_port) const {
  Keys keys;
  std::vector<RemoteSettings> servers;
  const std::vector<Section> entries = file.sections("remote_gpus", kServerKeys);
  for (const Section& entry : entries) {
    const net::Address address = address_in(entry, default_port);
    const std::optional<Value> enabled = entry.value("enabled");
    if ((!enabled || enabled->boolean()) && addresses.empty())
      servers.push_back(settings_for(file, entry, address, keys));
  }
  if (addresses.size() > limits::kServersMax)
    throw UsageError(address_option,
                     "there can be at most " + counted(limits::kServersMax, "server"));
  for (const std::string& text : addresses) {
    const auto named = std::find_if(entries.begin(), entries.end(), [&](const Section& entry) {
      return entry.value("name") && entry.value("name")->text == text;
    });
    servers.push_back(named != entries.end()
                          ? settings_for(file, *named, address_in(*named, default_port), keys)
                          : settings_for(file, {},
                                         net::Address::parse(Value{address_option, text}.subject(),
                                                             text, default_port),
                                         keys));
  }
  // Validate the options even when there is no server to use them.
  if (servers.empty()) settings_for(file, {}, {}, keys);
  return servers;
}

}  // namespace dragon
