// Owners and errors for OpenSSL's objects.
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>

#include "base/error.h"

namespace dragon::net::openssl {

template <auto Free>
struct Deleter {
  template <class Object>
  void operator()(Object* object) const {
    Free(object);
  }
};

using Context = std::unique_ptr<SSL_CTX, Deleter<SSL_CTX_free>>;
using Connection = std::unique_ptr<SSL, Deleter<SSL_free>>;
using Session = std::unique_ptr<SSL_SESSION, Deleter<SSL_SESSION_free>>;

inline std::string last_error() {
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

inline void require(bool success) {
  if (!success) throw Error("OpenSSL", last_error() + "; openssl.cnf may forbid what is needed");
}

}  // namespace dragon::net::openssl
