// Asks servers, or this machine, how they are. Both keep their deadline whatever happens.
#pragma once

#include "engine/settings.h"
#include "tools/probe/finding.h"

namespace dragon::probe {

struct Questions {
  Clock::duration deadline{};
  size_t pings = 1;
  bool deep = false;  // Whether each device is to hash a Challenge.
};

// All at once. The findings are in the servers' order.
std::vector<Finding> survey(const std::vector<RemoteSettings>& servers, const Questions& questions);

Finding survey_this_machine(const WorkerSettings& settings, const Questions& questions);

}  // namespace dragon::probe
