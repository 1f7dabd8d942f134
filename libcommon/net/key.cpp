#include "net/key.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <vector>

#include "base/descriptor.h"
#include "base/limits.h"
#include "base/machine.h"
#include "base/text.h"
#include "net/openssl.h"

namespace dragon::net {
namespace {

using Secret = std::array<u8, 32>;

// A pre-shared key is tied to one hash, so both ends pin one suite.
constexpr const char* kSuite = "TLS_AES_128_GCM_SHA256";
constexpr std::array<u8, 2> kSuiteId{0x13, 0x01};
constexpr std::string_view kIdentity = "dragon";

int offer_session(SSL* ssl, SSL_SESSION** offered) {
  const auto& secret = *static_cast<const Secret*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)));
  openssl::Session session(SSL_SESSION_new());
  const bool made =
      session && SSL_SESSION_set1_master_key(session.get(), secret.data(), secret.size()) == 1 &&
      SSL_SESSION_set_cipher(session.get(), SSL_CIPHER_find(ssl, kSuiteId.data())) == 1 &&
      SSL_SESSION_set_protocol_version(session.get(), TLS1_3_VERSION) == 1;
  *offered = made ? session.release() : nullptr;
  return made ? 1 : 0;
}

openssl::Context make_context(const SSL_METHOD* method, Secret& secret) {
  openssl::Context context(SSL_CTX_new(method));
  openssl::require(context && SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) == 1 &&
                   SSL_CTX_set_ciphersuites(context.get(), kSuite) == 1 &&
                   SSL_CTX_set_num_tickets(context.get(), 0) == 1 &&
                   SSL_CTX_set_app_data(context.get(), &secret) == 1);
  // Respect the system's MaxProtocol, but report it here, or it would look like a wrong key.
  if (const long newest = SSL_CTX_get_max_proto_version(context.get());
      newest != 0 && newest < TLS1_3_VERSION)
    throw Error("OpenSSL", "a key needs TLS 1.3, and MaxProtocol in openssl.cnf forbids it");
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  return context;
}

// systemd's LoadCredential makes a file that belongs to root, with an ACL that lets the service's
// user read it. The ACL's mask shows as the group's permission, so the mode is 0440.
bool is_private(const std::string& path, const struct stat& status) {
  const mode_t mode = status.st_mode & ACCESSPERMS;
  if (mode != (S_IRUSR | S_IRGRP)) return (mode & (S_IRWXG | S_IRWXO)) == 0;
  const std::optional<std::string> credentials = environment_variable("CREDENTIALS_DIRECTORY");
  return (status.st_uid == 0 && status.st_gid == 0) ||
         (credentials && credentials->starts_with('/') && is_beneath(path, *credentials));
}

}  // namespace

struct Key::Contexts {
  Secret secret{};
  openssl::Context client;
  openssl::Context server;
};

std::shared_ptr<const Key> Key::load(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) throw SystemError(path, errno);
  if (S_ISDIR(status.st_mode)) throw SystemError(path, EISDIR);
  if (!is_private(path, status))
    throw UsageError(path, "others can read or change this key file; chmod 600 it");

  std::vector<u8> content(limits::kKeyBytesMax + 1);
  auto [size, error] = read_fully(file.get(), content, Cancellation());
  if (error != 0) throw SystemError(path, error);
  if (size == content.size()) throw UsageError(path, "it is too long to be a key file");
  if (size != 0 && content[size - 1] == '\n') --size;
  if (size < limits::kKeyBytesMin) {
    throw UsageError(
        path, fmt::format("a key needs at least {} bytes; make one with 'openssl rand -hex 32'",
                          limits::kKeyBytesMin));
  }
  auto key = std::make_shared<const Key>(std::span(content).first(size));
  OPENSSL_cleanse(content.data(), content.size());
  return key;
}

Key::Key(std::span<const u8> secret) : contexts_(std::make_unique<Contexts>()) {
  // No atexit cleanup: detached threads may still be using OpenSSL at exit.
  openssl::require(OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1 &&
                   EVP_Digest(secret.data(), secret.size(), contexts_->secret.data(), nullptr,
                              EVP_sha256(), nullptr) == 1);
  contexts_->client = make_context(TLS_client_method(), contexts_->secret);
  contexts_->server = make_context(TLS_server_method(), contexts_->secret);
  // No CA is loaded, so a server that presents a certificate instead of the key is refused.
  SSL_CTX_set_verify(contexts_->client.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_psk_use_session_callback(contexts_->client.get(),
                                       [](SSL* ssl, const EVP_MD* /*hash*/, const u8** identity,
                                          size_t* size, SSL_SESSION** session) {
                                         *identity = as_bytes(kIdentity).data();
                                         *size = kIdentity.size();
                                         return offer_session(ssl, session);
                                       });
  SSL_CTX_set_psk_find_session_callback(
      contexts_->server.get(), [](SSL* ssl, const u8* /*identity*/, size_t /*size*/,
                                  SSL_SESSION** session) { return offer_session(ssl, session); });
}

Key::~Key() { OPENSSL_cleanse(contexts_->secret.data(), contexts_->secret.size()); }

bool Key::operator==(const Key& other) const {
  return contexts_->secret == other.contexts_->secret;
}

ssl_ctx_st* Key::context(Side side) const {
  return (side == Side::client ? contexts_->client : contexts_->server).get();
}

}  // namespace dragon::net
