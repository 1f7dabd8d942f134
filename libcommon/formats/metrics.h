// Prometheus's text format.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocol/messages.h"

namespace dragon {

struct Histogram {
  void add(double value) {
    for (size_t i = 0; i < bounds.size(); ++i) counts[i] += value <= bounds[i] ? 1 : 0;
    ++count;
    sum += value;
  }

  std::vector<double> bounds;
  std::vector<double> counts = std::vector<double>(bounds.size());  // At or under each bound.
  double count = 0;
  double sum = 0;
};

class Metrics {
 public:
  using Labels = std::vector<std::pair<std::string, std::string>>;

  void gauge(const std::string& name, std::string_view help, const Labels& labels, double value) {
    add(name, "gauge", help, labels, value);
  }
  void counter(const std::string& name, std::string_view help, const Labels& labels, double value) {
    add(name, "counter", help, labels, value);
  }
  void histogram(const std::string& name, std::string_view help, const Histogram& histogram);
  // Adds a server's client counts and the metrics of each of its devices.
  void add_server(const Labels& labels, const protocol::Capabilities& server);

  std::string text() const;

 private:
  struct Family {
    std::string heading;
    // Keyed by the text after the metric's name (suffix and labels), which must be unique.
    std::vector<std::pair<std::string, double>> samples;
    std::map<std::string, size_t> places;  // In `samples`.
  };

  void add(const std::string& name, std::string_view type, std::string_view help,
           const Labels& labels, double value, const std::string& suffix = "");

  std::map<std::string, Family> families_;
};

}  // namespace dragon
