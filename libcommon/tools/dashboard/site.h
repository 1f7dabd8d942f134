// The dashboard's URLs: the page's files, and the data in its three forms.
#pragma once

#include <deque>

#include "net/http_server.h"
#include "tools/dashboard/audit_monitor.h"
#include "tools/dashboard/cluster.h"
#include "tools/dashboard/settings.h"

namespace dragon::dashboard {

// `cluster` and `audits` must outlive the HTTP server.
net::HttpServer::Settings site_for(const Settings& settings, const Cluster& cluster,
                                   const std::deque<AuditMonitor>& audits);

// Whether a Host header names this machine's loopback interface, or `own_name`. A page elsewhere
// can make its own name resolve to 127.0.0.1 (DNS rebinding), but cannot change that header.
bool is_local_host(const std::string& header, const std::string& own_name);

}  // namespace dragon::dashboard
