#include "formats/metrics.h"

#include <fmt/core.h>

#include "base/text.h"

namespace dragon {
namespace {

std::string label_value(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : escape_controls(text))
    quoted.append(c == '\\' || c == '"' ? "\\" : "").push_back(c);
  return quoted + '"';
}

}  // namespace

void Metrics::histogram(const std::string& name, std::string_view help,
                        const Histogram& histogram) {
  for (size_t i = 0; i < histogram.bounds.size(); ++i) {
    add(name, "histogram", help, {{"le", fmt::format("{}", histogram.bounds[i])}},
        histogram.counts[i], "_bucket");
  }
  add(name, "histogram", help, {{"le", "+Inf"}}, histogram.count, "_bucket");
  add(name, "histogram", help, {}, histogram.sum, "_sum");
  add(name, "histogram", help, {}, histogram.count, "_count");
}

void Metrics::add_server(const Labels& labels, const protocol::Capabilities& server) {
  gauge("dragon_clients", "Clients connected.", labels, server.clients);
  gauge("dragon_clients_max", "Clients that the server takes.", labels, server.clients_max);
  for (const protocol::DeviceStatus& status : server.devices) {
    Labels device = labels;
    device.emplace_back("device", status.name);
    gauge("dragon_device_healthy", "Whether the device takes work.", device,
          status.fault.empty() ? 1 : 0);
    gauge("dragon_device_queued_blocks", "Blocks that the device holds.", device, status.queued);
    gauge("dragon_device_memory_bytes", "A GPU's memory, or the budget for requests.", device,
          static_cast<double>(status.memory_bytes));
    gauge("dragon_device_memory_used_bytes", "How much of that is in use.", device,
          static_cast<double>(status.memory_bytes_used));
    counter("dragon_device_hashed_bytes_total", "Bytes hashed since the server started.", device,
            static_cast<double>(status.bytes_done));
    counter("dragon_device_hashed_blocks_total", "Blocks hashed since the server started.", device,
            static_cast<double>(status.blocks_done));
    counter("dragon_device_errors_total", "Blocks that failed, and times that the device was lost.",
            device, static_cast<double>(status.errors));
    if (status.celsius)
      gauge("dragon_device_temperature_celsius", "The GPU's temperature.", device, *status.celsius);
    if (status.utilisation_percent)
      gauge("dragon_device_utilisation_ratio", "The share of the time that the GPU is busy.",
            device, *status.utilisation_percent / 100.0);
  }
}

std::string Metrics::text() const {
  std::string text;
  for (const auto& [name, family] : families_) {
    text += family.heading;
    for (const auto& [labels, value] : family.samples)
      text += fmt::format("{}{} {}\n", name, labels, value);
  }
  return text;
}

void Metrics::add(const std::string& name, std::string_view type, std::string_view help,
                  const Labels& labels, double value, const std::string& suffix) {
  std::string spelled;
  for (const auto& [label, text] : labels)
    spelled += (spelled.empty() ? "{" : ",") + label + "=" + label_value(text);
  Family& family = families_[name];
  family.heading = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  spelled = suffix + spelled + (labels.empty() ? "" : "}");
  const auto [place, is_new] = family.places.try_emplace(spelled, family.samples.size());
  if (is_new) family.samples.emplace_back(std::move(spelled), value);
  family.samples[place->second].second = value;
}

}  // namespace dragon
