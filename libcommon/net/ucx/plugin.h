// What the programs need of UCX. The plugin implements it, and only the plugin links to UCX, so the
// programs start where that is not installed. Failures throw std::runtime_error.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "base/buffer.h"

namespace dragon::net::ucx {

// A UCX worker with an endpoint to one peer. A message stays in its sender's memory until the
// receiver gives it a buffer. Belongs to one thread.
class Link {
 public:
  using TransferId = u64;

  // A message is waiting, for receive() or discard(). Anyone who can reach the worker can send one.
  struct Announced {
    std::vector<u8> header;
    void* message;
    size_t bytes;
  };
  struct Completed {
    TransferId transfer;
  };
  struct Failed {
    std::string cause;
  };
  using Event = std::variant<Announced, Completed, Failed>;

  struct Progress {
    std::vector<Event> events;
    bool may_sleep;  // Until descriptor() is readable. Otherwise progress() must be called again.
  };

  virtual ~Link() = default;

  virtual std::string address() const = 0;
  virtual void connect(const std::string& peer_address) = 0;
  // Those that carry the messages, as in `cma/memory` or `rc_mlx5/mlx5_0:1`.
  virtual std::vector<std::string> transports() const = 0;

  // The link holds the owners of the bytes until the transfer ends. Call progress() afterwards.
  virtual TransferId send(std::vector<u8> header, std::vector<SharedBytes> pieces) = 0;
  virtual TransferId receive(void* message, std::span<u8> room,
                             std::shared_ptr<const void> owner) = 0;
  virtual void discard(void* message) = 0;

  virtual int descriptor() const = 0;
  virtual Progress progress() = 0;
};

// UCX, opened on some devices. Any thread may use it, and it must outlive its links.
class Context {
 public:
  virtual ~Context() = default;

  virtual std::unique_ptr<Link> make_link() = 0;
};

// Network devices, as in `eth0` or `mlx5_0:1`. Nullopt for all. Shared memory needs none.
using Devices = std::optional<std::vector<std::string>>;

// The plugin's one symbol. Its number changes whenever this file does.
using OpenContext = Context*(const Devices& devices);
constexpr const char* kOpenContextSymbol = "dragon_open_ucx_1";

}  // namespace dragon::net::ucx
