#include "options.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/random.h"
#include "cli/listen_options.h"

namespace dragon {
namespace {

const CommandLine::Text kText{
    "dragon-serve", "",
    "Offer this machine's CPUs and GPUs to dragon-hash on other machines.\n"
    "It stays in the foreground, and listens on loopback unless told otherwise.",
    "  dragon-serve\n"
    "  dragon-serve --bind :: --allow 10.0.0.0/8 --key-file cluster.key\n"
    "  dragon-serve --bind :: --key-file cluster.key --export /mnt/shared\n"
    "  dragon-serve --bind :: --key-file cluster.key --use remote --remote node1 --remote node2\n"
    "  dragon-serve --config gpu_server.yaml --check-config\n"};

const Section::Keys kServerKeys{"bind_address",   "port",      "unix_socket", "max_clients",
                                "timeout_ms",     "log_level", "use",         "threads",
                                "memory",         "readers",   "io_timeout",  "announce",
                                "discovery_port", "metrics",   "transport"};
const Section::Keys kSecurityKeys{"require_auth", "allowed_ips", "key_file", "exports"};

// Exports both the given path and its realpath(), since a client may use either.
void add_export(const Value& value, std::vector<std::string>& exports) {
  const std::string given = value.path();
  if (const Root root(given, Root::Absolute::as_they_are); root.error())
    throw UsageError(value.source, root.error()->text());
  const std::string real = tidy_directory(Root().real_path(given).value_or(given));
  const std::string tidy = tidy_directory(given);
  if (tidy != real && Root().real_path(tidy + "/") == Root().real_path(given))
    exports.push_back(tidy);
  exports.push_back(real);
}

}  // namespace

bool ServeOptions::parse(int argc, const char* const* argv) {
  CommandLine line(kText);
  line.section("Listening");
  line.repeatable("--bind", "ADDRESS", bind_,
                  "listen on this address (default 127.0.0.1; :: for all)");
  line.option("--port", "N", port_, "default 9876; 0 picks a free one");
  line.option("--unix", "FILE", unix_,
              "listen on a Unix socket; on TCP too only with --bind or --port");
  line.flag("--stdio", is_on_stdio_, "serve one client on standard input and output, as for ssh");
  line.option("--transport", "auto|tcp|ucx", transport_,
              "auto and ucx also offer UCX for the data (default tcp)");
  line.flag("--announce", announces_, "answer the broadcasts of --discover");
  line.option("--discovery-port", "N", discovery_port_, "the UDP port for that (default 9876)");
  line.option("--metrics", "[ADDRESS:]PORT", metrics_, "serve /metrics and /healthz over HTTP");
  line.option("--max-clients", "N", max_clients_,
              "tell further clients that the server is busy (default 64)");
  line.section("Security");
  line.repeatable("--allow", "CIDR", allow_, "let in only these addresses");
  line.option("--key-file", "FILE", key_file_, "require TLS with the key in FILE");
  line.repeatable("--export", "DIR", exports_,
                  "read files under DIR for clients; over TCP it needs a key");
  local_.declare(line);
  line.section("As a gateway");
  line.repeatable("--remote", "ADDRESS", remotes_, "also offer the devices of this server");
  line.option("--remote-key-file", "FILE", remote_key_file_,
              "their key, or none (default: that of --key-file)");
  line.section("Configuration");
  line.option("--config", "FILE", config_, "read gpu_server.yaml; options win over it");
  line.flag("--check-config", check_config_, "check the options, the file and the key, and exit");
  line.option("--log-level", "debug|info|warning|error", log_level_, "default info");
  const auto operands = line.parse(argc, argv);
  if (operands && !operands->empty())
    throw UsageError(operands->front(), "this takes no operands; see dragon-serve --help");
  return operands.has_value();
}

serve::Settings ServeOptions::resolve() const {
  const Section file = load_file();
  const Section server = file.section("server", kServerKeys);
  serve::Settings settings{addresses_in(server),
                           local_.resolve(server, file.section("gpu", LocalOptions::kGpuKeys))};
  if (const auto value = server.pick("--max-clients", max_clients_, "max_clients"))
    settings.clients_max = static_cast<unsigned>(value->count(1, limits::kClientsMax));
  if (const auto value = server.value("timeout_ms"))
    settings.peer_timeout = std::chrono::milliseconds(value->count(500, 3'600'000));
  settings.is_on_stdio = is_on_stdio_;
  if (is_on_stdio_) settings.log_level = Log::Level::warning;
  if (const auto value = server.pick("--log-level", log_level_, "log_level"))
    settings.log_level = static_cast<Log::Level>(value->choice(Log::kLevelNames));
  settings.security = security_in(file, settings.addresses);
  settings.number = random_number() | 1;
  add_upstream_servers(file, settings);
  if (is_on_stdio_) return settings;

  if (const auto value = server.pick("--transport", transport_, "transport"))
    settings.transport = static_cast<net::Transport>(value->choice(net::kTransportNames));
  const std::optional<Value> port =
      server.pick("--discovery-port", discovery_port_, "discovery_port");
  const u16 number = port ? static_cast<u16>(port->count(1, 0xffff)) : net::kPortDefault;
  if (const auto wanted = server.value("announce"); announces_ || (wanted && wanted->boolean())) {
    settings.announcement_port = number;
  } else if (discovery_port_) {
    throw UsageError("--discovery-port", "it means something only with --announce");
  }
  if (const auto value = server.pick("--metrics", metrics_, "metrics"))
    settings.metrics = http_address(*value);
  return settings;
}

void ServeOptions::add_upstream_servers(const Section& file, serve::Settings& settings) const {
  const bool has_no_key = remote_key_file_ == "none";
  RemoteOptions remote;
  remote.addresses = remotes_;
  if (!has_no_key) remote.key_file = remote_key_file_;
  settings.workers.servers = remote.resolve(file);
  for (RemoteSettings& upstream : settings.workers.servers) {
    upstream.gateway = settings.number;
    if (!upstream.route.key && !has_no_key &&
        upstream.route.address.kind != net::Address::Kind::ssh)
      upstream.route.key = settings.security.key;
  }
  if (settings.workers.servers.empty() &&
      (remote_key_file_ || settings.workers.use.contains(WorkerKind::remote)))
    throw UsageError(remote_key_file_ ? "--remote-key-file" : "--use remote",
                     "no server is configured; name one with --remote");
}

Section ServeOptions::load_file() const {
  return config_ ? Section::load(Value{"--config", *config_}.path(),
                                 {"server", "gpu", "security", "remote_gpus"})
                 : Section();
}

std::vector<net::Address> ServeOptions::addresses_in(const Section& server) const {
  if (is_on_stdio_) {
    if (!bind_.empty() || port_ || unix_ || announces_ || metrics_ ||
        transport_.value_or("tcp") != "tcp")
      throw UsageError("--stdio", "it opens no socket, so it goes with no option that does");
    return {};
  }
  std::vector<Value> hosts = server.pick("--bind", bind_, "bind_address");
  const std::optional<Value> port = server.pick("--port", port_, "port");
  const std::optional<Value> socket = server.pick("--unix", unix_, "unix_socket");
  if (hosts.empty() && (port || !socket)) hosts.push_back({"--bind", "127.0.0.1"});

  const u16 number = port ? static_cast<u16>(port->count(0, 0xffff)) : net::kPortDefault;
  std::vector<net::Address> addresses;
  addresses.reserve(hosts.size() + 1);
  for (const Value& host : hosts) {
    addresses.push_back(net::Address::parse(host.subject(), host.text, number));
    if (addresses.back().kind == net::Address::Kind::ssh) host.refuse("ssh is for clients");
  }
  if (socket) addresses.push_back(net::Address::parse(socket->subject(), "unix:" + socket->path()));
  return addresses;
}

serve::Security ServeOptions::security_in(const Section& file,
                                          const std::vector<net::Address>& addresses) const {
  const Section section = file.section("security", kSecurityKeys);
  for (const char* key : {"key_file", "allowed_ips"}) section.refuse_if_empty(key);
  serve::Security security;
  if (const auto key_file = section.pick("--key-file", key_file_, "key_file"))
    security.key = net::Key::load(key_file->path());
  if (const auto required = section.value("require_auth");
      required && required->boolean() && !security.key)
    required->refuse("that needs a key_file");

  security.allowed = networks_in(section.pick("--allow", allow_, "allowed_ips"));

  const bool has_tcp =
      std::ranges::count(addresses, net::Address::Kind::tcp, &net::Address::kind) != 0;
  for (const Value& directory : section.pick("--export", exports_, "exports")) {
    if (has_tcp && !security.key)
      directory.refuse(
          "an export lets clients read its files, so over TCP it needs a key; give --key-file, or "
          "only --unix");
    add_export(directory, security.exports);
  }
  return security;
}

}  // namespace dragon
