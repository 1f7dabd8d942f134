// What the dashboard knows of one server: its latest finding, and what follows from the earlier
// ones, such as rates. It does no I/O.
#pragma once

#include "formats/worker_view.h"
#include "tools/dashboard/history.h"
#include "tools/probe/finding.h"

namespace dragon::dashboard {

// What keeps a server from hashing faster.
enum class Limit {
  none,     // It is idle, or down.
  input,    // It waits for its clients' storage, or for the network.
  devices,  // They all have as much work as they can do.
  memory,   // Its budget for requests is used up.
  clients,  // It has room for more work, but is at --max-clients.
};

struct LastError {
  std::string text;
  i64 time;
};

struct DeviceRecord {
  protocol::DeviceStatus status;
  Reading now{};
  History history{};
  std::optional<LastError> last_error{};
  RecentRate rate{std::chrono::seconds(2)};
  // The share of the recent probes, from 0 to 1, that found all the work that it can do.
  double saturation = 0;
};

class ServerRecord {
 public:
  explicit ServerRecord(std::string name) : name_(std::move(name)) {}

  void update(probe::Finding finding, const probe::Thresholds& thresholds, Clock::time_point now,
              History::Step step);

  const std::string& name() const { return name_; }
  // Nullopt until the first probe has ended.
  const std::optional<probe::Finding>& finding() const { return finding_; }
  // Null unless the server is up.
  const protocol::Capabilities* capabilities() const;
  // A server that is down keeps the devices that it last had.
  const std::map<protocol::DeviceId, DeviceRecord>& devices() const { return devices_; }
  Limit limit() const;

  // For the page, with the history from `first` on.
  Json view(History::Step first) const;

 private:
  void update_devices(const probe::Finding& finding, Clock::time_point now, History::Step step);

  std::string name_;
  std::string host_;
  std::optional<probe::Finding> finding_;
  probe::Verdict verdict_;
  std::map<protocol::DeviceId, DeviceRecord> devices_;
  Reading now_;
  History history_;
  std::optional<LastError> last_error_;
};

}  // namespace dragon::dashboard
