// The secret that clients and servers share. Constant once made, so threads can share it.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "kernels/word.h"

struct ssl_ctx_st;

namespace dragon::net {

enum class Side { client, server };

class Key {
 public:
  // Throws Error if the file cannot be read, is too short, or can be read by others.
  static std::shared_ptr<const Key> load(const std::string& path);

  explicit Key(std::span<const u8> secret);
  Key(const Key&) = delete;
  Key& operator=(const Key&) = delete;
  ~Key();

  bool operator==(const Key& other) const;

  // OpenSSL's settings for a connection that authenticates with this key.
  ssl_ctx_st* context(Side side) const;

 private:
  struct Contexts;

  std::unique_ptr<Contexts> contexts_;
};

using KeyPtr = std::shared_ptr<const Key>;

}  // namespace dragon::net
