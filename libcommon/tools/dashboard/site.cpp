#include "tools/dashboard/site.h"

#include "base/error.h"
#include "base/limits.h"
#include "tools/audit/summary_formats.h"
#include "tools/dashboard/web_files.h"
#include "tools/probe/formats.h"

namespace dragon::dashboard {
namespace {

using net::HttpStatus;

Json audit_json(const AuditState& state) {
  const std::optional<audit::Summary>& summary = state.summary;
  return (summary ? as_json(*summary).add("time", date_of(summary->time)) : Json::object())
      .add("database", state.database)
      .add("status", name_of(summary ? plugin_status(*summary) : PluginStatus::unknown))
      .add("summary", summary ? problems_of(*summary) : state.error)
      .add("error", summary ? Json() : Json(state.error));
}

net::HttpResponse file_at(std::string_view path) {
  static const std::map<std::string_view, std::string> kTypes{{".html", "text/html"},
                                                              {".css", "text/css"},
                                                              {".js", "text/javascript"},
                                                              {".svg", "image/svg+xml"}};
  const auto file = web_files().find(path == "/" ? "index.html" : path.substr(path.find('/') + 1));
  if (file == web_files().end())
    return {HttpStatus::not_found, "there are only /, /api/status and /metrics\n"};
  const auto& [name, text] = *file;
  return {HttpStatus::ok, std::string(text),
          kTypes.at(name.substr(name.rfind('.'))) + "; charset=utf-8"};
}

struct Site {
  net::HttpResponse operator()(const net::HttpRequest& request) const {
    if (checks_host && request.host && !is_local_host(*request.host, own_name))
      return {HttpStatus::forbidden,
              "the Host header must be localhost or a loopback address; a proxy must set it\n"};
    if (request.path == "/metrics") return {HttpStatus::ok, metrics(), net::kPrometheusType};
    if (request.path == "/api/status") return with_audits(probe::as_json(cluster.report()));
    if (request.path != "/api/view") return file_at(request.path);
    const auto since = request.query.find("since");
    const std::optional<u64> first = since == request.query.end() ? 0 : parse_count(since->second);
    if (!first) return {HttpStatus::bad_request, "since must be a number\n"};
    return with_audits(cluster.view(*first));
  }

  net::HttpResponse with_audits(Json object) const {
    std::vector<Json> list;
    list.reserve(audits.size());
    for (const AuditMonitor& monitor : audits) list.push_back(audit_json(monitor.latest()));
    return {HttpStatus::ok, object.add("audits", list).text() + "\n", "application/json"};
  }

  std::string metrics() const {
    Metrics all = probe::as_metrics(cluster.report());
    for (const AuditMonitor& monitor : audits) {
      const AuditState state = monitor.latest();
      const Metrics::Labels labels{{"database", state.database}};
      state.summary ? audit::add_metrics(all, labels, *state.summary)
                    : audit::add_failure_metrics(all, labels);
    }
    return all.text();
  }

  const Cluster& cluster;
  const std::deque<AuditMonitor>& audits;
  bool checks_host;
  std::string own_name;
};

}  // namespace

bool is_local_host(const std::string& header, const std::string& own_name) try {
  const net::Address address = net::Address::parse("Host", to_lower(header));
  if (address.kind != net::Address::Kind::tcp) return false;
  const std::vector<net::SocketAddress> numeric = net::resolve(address, false).addresses;
  return address.place == "localhost" || address.place == to_lower(own_name) ||
         (!numeric.empty() && numeric.front().is_loopback());
} catch (const UsageError&) {
  return false;
}

net::HttpServer::Settings site_for(const Settings& settings, const Cluster& cluster,
                                   const std::deque<AuditMonitor>& audits) {
  return {"--web",
          settings.address,
          limits::kViewersMax,
          Site{cluster, audits, is_on_loopback(settings.address), settings.address.place},
          settings.allowed,
          {{"Content-Security-Policy",
            "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
            "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
           {"X-Content-Type-Options", "nosniff"},
           {"Cross-Origin-Resource-Policy", "same-origin"},
           {"Referrer-Policy", "no-referrer"},
           {"Cache-Control", "no-store"}}};
}

}  // namespace dragon::dashboard
