// TLS 1.3 with a pre-shared key, over any Stream. Both ends prove that they hold the key, there are
// no certificates, and there is nothing to fall back to.
#pragma once

#include "net/key.h"
#include "net/stream.h"

namespace dragon::net {

// Without a key, returns `transport` itself. Writes are queued until the handshake is done.
std::unique_ptr<Stream> secure(std::unique_ptr<Stream> transport, KeyPtr key, Side side);

}  // namespace dragon::net
