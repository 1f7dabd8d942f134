// A read-only HTTP server on a thread of its own. libmicrohttpd does the work.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "net/address.h"

struct MHD_Daemon;

namespace dragon::net {

enum class HttpStatus : unsigned {
  ok = 200,
  bad_request = 400,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  unavailable = 503,
};

constexpr const char* kPrometheusType = "text/plain; version=0.0.4; charset=utf-8";

// A GET or a HEAD. The server refuses other methods itself.
struct HttpRequest {
  std::string path;
  std::map<std::string, std::string> query;
  std::optional<std::string> host;  // The Host header.
};

struct HttpResponse {
  HttpStatus status;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
};

class HttpServer {
 public:
  struct Settings {
    std::string option;  // For messages.
    Address address;
    unsigned connections_max;
    // It is called on the server's thread, for one request at a time.
    std::function<HttpResponse(const HttpRequest&)> respond;
    std::vector<Network> allowed{};                // If empty, any address may connect.
    std::map<std::string, std::string> headers{};  // For every response.
  };

  // Throws Error, also in a build without the HTTP library.
  explicit HttpServer(Settings settings);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer() = default;

  // With the port that was chosen.
  const SocketAddress& bound() const { return bound_; }

 private:
  struct Stop {
    void operator()(MHD_Daemon* daemon) const;
  };

  Settings settings_;
  SocketAddress bound_;
  std::unique_ptr<MHD_Daemon, Stop> daemon_;
};

}  // namespace dragon::net
