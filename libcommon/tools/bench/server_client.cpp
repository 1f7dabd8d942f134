#include "tools/bench/server_client.h"

#include "base/error.h"
#include "base/host.h"
#include "base/limits.h"
#include "base/random.h"
#include "base/timeouts.h"
#include "engine/plan/layout.h"
#include "engine/workers/cpu/cpu_worker.h"
#include "engine/workers/remote/remote.h"
#include "model/task.h"
#include "model/work_block.h"

namespace dragon::bench {
namespace {

// The largest task allowed, made of one repeated pattern so that almost nothing is sent.
TaskPtr repeating_task(const Recipe& recipe, u64 request_bytes_max) {
  const SharedBytes pattern = share(random_bytes(limits::kPatternBytes));
  u64 length = std::min(request_bytes_max, kBlockBytesDefault);
  for (const DigestSpec& spec : recipe.specs) {
    if (spec.lists_chunks()) length = std::min(length, spec.bytes * kSpanPiecesMax);
    if (spec.is_serial() && !spec.lists_chunks()) length = std::min(length, kRemoteTaskBytes);
  }
  const size_t count = std::max<u64>(1, length / limits::kPatternBytes);
  const Span span{.file = std::make_shared<const File>(File{.kind = FileKind::stream}),
                  .length = count * limits::kPatternBytes,
                  .reaches_file_end = true,
                  .inline_data = std::vector(count, pattern)};
  return std::make_shared<const Task>(Task{0,
                                           std::make_shared<const Recipe>(recipe),
                                           {span},
                                           span.length,
                                           requirements_of(recipe, span)});
}

}  // namespace

ServerClient::ServerClient(const RemoteSettings& server)
    : name_(server.name),
      subject_(name_),
      session_(loop_, server.route, {.client = random_number(), .priority = server.priority},
               *this) {
  loop_.run();
}

ServerClient::~ServerClient() { session_.close(); }

Figure ServerClient::measure_device(const protocol::DeviceStatus& device, const Recipe& recipe,
                                    Seconds length) {
  const TaskPtr task = repeating_task(recipe, capabilities_->request_bytes_max);
  if (!device.fault.empty()) return Figure::absent("withdrawn: " + device.fault);
  if (!device.abilities.satisfy(task->requirements))
    return Figure::absent("it does not take this recipe");
  const TaskResult expected = run_on_this_thread(task, kernels::SimdLevel::portable);
  const size_t window = std::min<size_t>(
      capabilities_->window_requests,
      kTasksUnderWay + (task->requirements.long_messages ? device.abilities.long_window
                                                         : device.abilities.window));

  subject_ = name_ + "/" + device.name;
  return Figure::measure(length, [&](u64 bytes) {
    const u64 count = std::max<u64>(bytes / task->bytes, 1);
    u64 sent = 0;
    const auto send = [&] {
      const protocol::RequestId id = next_id_++;
      const protocol::SpanSource source = protocol::Repetition{};
      protocol::RequestEncoder encoder(id, device.id, *task, {&source, 1});
      session_.request(
          id, task,
          {encoder.next_frame({task->spans[0].inline_data->front()}, protocol::Packing::none)});
      ++sent;
    };
    Sample sample;
    on_answer_ = [&](const TaskResult& result) {
      if (result.spans[0].by_spec != expected.spans[0].by_spec)
        throw WorkerError(subject_, "it returned a wrong digest");
      sample.bytes += task->bytes;
      if (is_on_this_machine_) sample.processor_time += result.processor_time;
      if (sent < count) send();
      if (sample.bytes == count * task->bytes) loop_.stop();
    };
    const Clock::time_point start = Clock::now();
    while (sent < std::min<u64>(count, window)) send();
    loop_.run();
    sample.time = Clock::now() - start;
    return sample;
  });
}

std::vector<SweepPoint> ServerClient::sweep() {
  constexpr size_t kRepeats = 5;
  constexpr size_t kExchangesMax = 1000;
  std::vector<SweepPoint> points;
  for (u64 bytes = 1; bytes <= limits::kPartBytes; bytes *= 4) {
    const SharedBytes payload = share(random_bytes(bytes));
    std::vector<double> times;
    while (times.size() < 1 + kRepeats) {
      const Clock::time_point start = Clock::now();
      size_t exchanges = 0;
      on_echo_ = [&](const SharedBytes& echo) {
        if (!std::ranges::equal(echo.bytes, payload.bytes))
          throw WorkerError(name_, "a PONG does not echo its PING");
        const Seconds elapsed = Clock::now() - start;
        if (++exchanges < kExchangesMax && elapsed < timeouts().benchmark_sample)
          return session_.ping(payload);
        times.push_back(elapsed.count() / static_cast<double>(2 * exchanges));
        loop_.stop();
      };
      session_.ping(payload);
      loop_.run();
    }
    points.push_back({bytes, Spread::of({times.begin() + 1, times.end()})});  // The first warms up.
  }
  return points;
}

void ServerClient::on(protocol::Capabilities capabilities) {
  if (capabilities_) return;
  is_on_this_machine_ = is_this_machine(capabilities.host, capabilities.machine_id);
  capabilities_ = std::move(capabilities);
  loop_.stop();
}

void ServerClient::on(protocol::ErrorMessage refusal) { throw WorkerError(subject_, refusal.text); }

void ServerClient::on(protocol::ConnectionError connection_error) {
  throw WorkerError(name_, connection_error.text());
}

}  // namespace dragon::bench
