// A socket to a side's server, and whatever runs that server. Destroying it ends the server.
#pragma once

#include "base/log.h"
#include "tools/diff/location.h"
#include "tools/diff/side_server.h"

namespace dragon::diff {

class Connection {
 public:
  virtual ~Connection() = default;

  virtual int socket() const = 0;
  // Why the stream has ended early. One thread at a time may call it.
  virtual std::string explain_end(bool has_greeted) = 0;
};

std::unique_ptr<Connection> serve_on_thread(SideResources resources);

// `program` is a shell command. What it and ssh write to standard error goes to the log.
std::unique_ptr<Connection> serve_through_ssh(const net::Address& host, const std::string& program,
                                              Log& log);

}  // namespace dragon::diff
