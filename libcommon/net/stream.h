// A two-way stream of bytes: a socket, or TLS over one. It belongs to its loop's thread, and must
// not be destroyed inside one of its own callbacks.
#pragma once

#include <functional>
#include <string>

#include "base/buffer.h"

namespace dragon::net {

struct Ending {
  enum class Kind {
    closed,     // By the peer, cleanly or not.
    not_tls,    // The peer's first bytes are not TLS; they are in `detail`.
    wrong_key,  // The handshake failed.
    broken,
  };

  Kind kind;
  std::string detail;
};

class Stream {
 public:
  class Receiver {
   public:
    virtual ~Receiver() = default;

    // The buffer for the next read. Never empty.
    virtual std::span<u8> room() = 0;
    virtual void received(size_t count) = 0;
    // Called once, whether a read or a write detected the end.
    virtual void ended(const Ending& ending) = 0;
  };

  virtual ~Stream() = default;

  // Starts reading, or goes on after pause(). The receiver may be called before this returns.
  virtual void read_into(Receiver& receiver) = 0;
  virtual void pause() = 0;

  // `written` is called later, when the kernel has accepted all the bytes, or never on failure.
  virtual void write(std::vector<SharedBytes> pieces, std::function<void()> written) = 0;
  // Closes the sending direction once the pending writes are done.
  virtual void shut_down() = 0;

  // The underlying socket stream, and the bytes that it has transferred.
  virtual Stream& transport() { return *this; }
  virtual u64 bytes_in() const = 0;
  virtual u64 bytes_out() const = 0;
};

}  // namespace dragon::net
