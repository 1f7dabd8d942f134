#include "tools/bench/formats.h"

#include <fmt/core.h>

#include "formats/chart.h"
#include "formats/device_view.h"
#include "formats/json.h"
#include "formats/table.h"
#include "tools/bench/verdict.h"

namespace dragon::bench {
namespace {

constexpr size_t kBarColumns = 24;
constexpr size_t kTextColumns = 80;

struct Row {
  std::string stage;
  std::string what;
  Figure figure;
};

std::vector<Row> rows_of(const Figures& figures) {
  std::vector<Row> rows{{"read", "page cache", figures.cache},
                        {"read", "storage", figures.storage},
                        {"cpu", figures.recipe, figures.cpu}};
  for (const auto& [name, figure] : figures.other_recipes) rows.push_back({"cpu", name, figure});
  if (figures.gpus.empty()) rows.push_back({"gpu", "any", Figure::absent(figures.gpu_absence)});
  for (const GpuFigures& gpu : figures.gpus) {
    rows.push_back({"gpu", gpu.name + ", copy", gpu.copy});
    rows.push_back({"gpu", gpu.name + ", kernel", gpu.kernel});
    rows.push_back({"gpu", gpu.name + ", both", gpu.both});
  }
  if (figures.servers.empty())
    rows.push_back({"link", "any", Figure::absent("no server is configured")});
  for (const ServerFigures& server : figures.servers) {
    rows.push_back({"link", server.name + ", plain", server.plain});
    rows.push_back({"link", server.name + ", TLS", server.tls});
    rows.push_back({"link", server.name + ", UCX", server.ucx});
    rows.push_back({"link", server.name + ", LZ4 at 2:1", server.lz4});
    rows.push_back({"link", server.name + ", with reading", server.read_and_sent});
    for (const auto& [name, figure] : server.devices)
      rows.push_back({"server", server.name + "/" + name, figure});
  }
  rows.push_back({"end to end", "cpu", figures.cpu_end_to_end});
  for (const GpuFigures& gpu : figures.gpus)
    rows.push_back({"end to end", gpu.name, gpu.end_to_end});
  if (figures.gpus.size() > 1) rows.push_back({"end to end", "all GPUs", figures.gpus_end_to_end});
  for (const ServerFigures& server : figures.servers)
    rows.push_back({"end to end", server.name, server.end_to_end});
  if (!figures.gpus.empty() || !figures.servers.empty())
    rows.push_back({"end to end", "all together", figures.end_to_end});
  return rows;
}

std::string gigabytes(double bytes) {
  return fmt::format("{:.{}f}", bytes / 1e9, bytes < 1e9 ? 3 : 2);
}

std::string spread_text(const Spread& spread) {
  return fmt::format("{:.0f}%", 100 * (spread.most - spread.least) / spread.median);
}

Json spread_json(const Spread& spread) {
  return Json::object()
      .add("median", spread.median)
      .add("min", spread.least)
      .add("max", spread.most);
}

std::string stages_text(const Figures& figures, const std::vector<Row>& rows,
                        const Verdict& verdict, bool is_terminal) {
  double fastest = 0;
  for (const Row& row : rows) fastest = std::max(fastest, row.figure.rate());
  Table stages({"STAGE", "WHAT", "GB/s", "SPREAD", ""}, "llrrl");
  for (const auto& [stage, what, figure] : rows) {
    if (const std::optional<Spread>& rate = figure.bytes_per_second) {
      stages.add({stage, what, gigabytes(rate->median), spread_text(*rate),
                  is_terminal ? text_bar(rate->median / fastest, kBarColumns) : ""});
    } else {
      stages.add({stage, what, "", "", "absent: " + figure.absence});
    }
  }
  Table choices({"WITH", "PREDICTED", "MEASURED", "BOTTLENECK"}, "lrrl");
  for (const Prediction& prediction : verdict.predictions) {
    choices.add({prediction.choice, gigabytes(prediction.bytes_per_second),
                 prediction.measured.bytes_per_second ? gigabytes(prediction.measured.rate()) : "",
                 prediction.bottleneck});
  }
  std::string text;
  for (const std::string& sentence : verdict.sentences) text += wrap(sentence, kTextColumns);
  text += "\n" + choices.text() + "\n" + stages.text() + (figures.devices.empty() ? "" : "\n");
  for (const DeviceStats& device : figures.devices)
    text += "storage " + describe_device(device) + "\n";
  return text;
}

std::string stages_json(const Figures& figures, const std::vector<Row>& rows,
                        const Verdict& verdict) {
  std::vector<Json> stages;
  for (const auto& [stage, what, figure] : rows) {
    Json& row = stages.emplace_back(Json::object()).add("stage", stage).add("what", what);
    figure.bytes_per_second ? row.add("bytes_per_second", spread_json(*figure.bytes_per_second))
                            : row.add("absent", figure.absence);
  }
  std::vector<Json> predictions;
  for (const Prediction& prediction : verdict.predictions) {
    predictions.push_back(
        Json::object()
            .add("with", prediction.choice)
            .add("options", prediction.options)
            .add("bytes_per_second", prediction.bytes_per_second)
            .add("measured_bytes_per_second",
                 prediction.measured.bytes_per_second ? Json(prediction.measured.rate()) : Json())
            .add("bottleneck", prediction.bottleneck));
  }
  const Prediction& best = verdict.predictions[verdict.best];
  const Json summary = Json::object()
                           .add("bottleneck", best.bottleneck)
                           .add("bytes_per_second", best.expected())
                           .add("options", best.options)
                           .add("link_bits_per_second_to_pay", verdict.worthwhile_link_rate)
                           .add("text", verdict.sentences);
  return Json::object()
             .add("recipe", figures.recipe)
             .add("threads", figures.threads)
             .add("stages", stages)
             .add("storage", devices_json(figures.devices, figures.readers))
             .add("predictions", predictions)
             .add("verdict", summary)
             .text() +
         "\n";
}

}  // namespace

Rendering render_stages(const Figures& figures, bool is_terminal) {
  const std::vector<Row> rows = rows_of(figures);
  const Verdict verdict = judge(figures);
  Chart chart("DRAGON, stage by stage: " + figures.recipe);
  std::vector<Chart::Bar> bars;
  for (const auto& [stage, what, figure] : rows) {
    const Spread rate = figure.bytes_per_second.value_or(Spread());
    bars.push_back({stage,
                    what,
                    rate.median,
                    figure.bytes_per_second ? gigabytes(rate.median) : "absent: " + figure.absence,
                    {{rate.least, rate.most}}});
  }
  for (const std::string& sentence : verdict.sentences) chart.add_text(sentence);
  chart.add_bars("GB/s: the median of five, and their range", bars);
  return {stages_text(figures, rows, verdict, is_terminal), stages_json(figures, rows, verdict),
          chart.svg()};
}

Rendering render_sweep(const Figures& figures, bool is_terminal) {
  Table table({"SERVER", "BYTES", "ONE WAY", "SPREAD", "THROUGHPUT", ""}, "lrrrrl");
  std::vector<Json> rows;
  std::vector<Chart::Line> latencies;
  std::vector<Chart::Line> rates;
  for (const ServerFigures& server : figures.servers) {
    const auto rate_at = [](const SweepPoint& point) {
      return static_cast<double>(point.bytes) / point.seconds.median;
    };
    const double fastest = rate_at(std::ranges::max(server.sweep, {}, rate_at));
    const std::string label = server.name + (server.transport == "ucx" ? ", UCX" : "");
    latencies.push_back({label});
    rates.push_back({label});
    for (const SweepPoint& point : server.sweep) {
      table.add({label, format_size(point.bytes), format_interval(Seconds(point.seconds.median)),
                 spread_text(point.seconds), format_bytes(rate_at(point)) + "/s",
                 is_terminal ? text_bar(rate_at(point) / fastest, kBarColumns) : ""});
      rows.push_back(Json::object()
                         .add("server", server.name)
                         .add("transport", server.transport)
                         .add("bytes", point.bytes)
                         .add("one_way_seconds", spread_json(point.seconds))
                         .add("bytes_per_second", rate_at(point)));
      latencies.back().points.emplace_back(point.bytes, point.seconds.median);
      rates.back().points.emplace_back(point.bytes, rate_at(point));
    }
  }
  Chart chart("Ping-pong against message size");
  chart.add_lines("Half the round trip", latencies, format_bytes,
                  [](double time) { return format_interval(Seconds(time)); });
  chart.add_lines("Throughput", rates, format_bytes,
                  [](double rate) { return format_bytes(rate) + "/s"; });
  return {table.text(), Json::object().add("sweep", rows).text() + "\n", chart.svg()};
}

}  // namespace dragon::bench
