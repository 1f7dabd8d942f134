// The targets whose input is DRGN frames.
#include <unistd.h>

#include <cstring>
#include <map>

#include "base/checksum.h"
#include "base/log.h"
#include "engine/run.h"
#include "engine/sources/stream_source.h"
#include "engine/workers/cpu/cpu_worker.h"
#include "formats/manifest/listing_writer.h"
#include "formats/manifest/manifest_writer.h"
#include "fuzz/fuzz.h"
#include "protocol/client_connection.h"
#include "protocol/discovery.h"
#include "protocol/results.h"
#include "protocol/server_connection.h"
#include "support/simulated_engine.h"

namespace dragon::fuzz {
namespace {

using protocol::FrameType;

// Few mutations would pass the checksums, so recompute them for 15 inputs in 16.
Bytes with_good_checksums(Input input) {
  constexpr size_t kHeader = 16;
  Bytes bytes(input.begin(), input.end());
  if (checksum(input) % 16 == 0) return bytes;
  for (std::span<u8> rest = bytes; rest.size() >= kHeader + sizeof(u32);) {
    const auto store = [&](size_t from, size_t to) {
      const u32 sum = checksum(rest.subspan(from, to - from));
      std::memcpy(&rest[to], &sum, sizeof sum);
    };
    protocol::Reader in(rest.subspan(6));
    const auto type = static_cast<FrameType>(in.get<u16>());
    const u64 payload = in.get<u64>();
    const size_t descriptor_end = kHeader + sizeof(u32) + in.get<u32>();
    if (!is_bare(type) && descriptor_end + sizeof(u32) <= rest.size()) store(0, descriptor_end);
    if (payload > rest.size() - kHeader - sizeof(u32)) break;
    store(kHeader, kHeader + payload);
    rest = rest.subspan(kHeader + payload + sizeof(u32));
  }
  return bytes;
}

void append(Bytes& bytes, const protocol::Packet& packet) {
  for (const SharedBytes& piece : packet)
    bytes.insert(bytes.end(), piece.bytes.begin(), piece.bytes.end());
}

TaskResult compute(const TaskPtr& task) {
  return run_on_this_thread(task, kernels::supported_simd_levels().back());
}

std::vector<Recipe> recipes() {
  using enum Algorithm;
  using enum CutMode;
  return {{{{blake3}}},
          {{{sha256}, {crc32c}, {md5}}},
          {{{md5, s3_parts, 1500}, {sha256, dropbox_parts, 4 * kMiB}}},
          {{{blake3, fixed_chunks, 3000}}},
          {{{sha256, fixed_chunks, 700}}},
          {{{crc64nvme, fixed_chunks, 5000}}},
          {{{xxh128, content_defined_chunks, 1024}}}};
}

// A client's job of one small file, cut into many tasks. It acts as the only worker, and queues the
// tasks for next().
class ClientJob final : Worker {
 public:
  explicit ClientJob(size_t number)
      : recipe_(std::make_shared<const Recipe>(recipes()[number % recipes().size()])),
        engine_(
            {}, {2048, 2048, 1}, MemoryPlan(kGiB),
            std::ref(recipe_->lists_chunks() ? static_cast<ResultSink&>(listing_) : manifest_)) {
    Bytes content(recipe_->specs[0].is_content_defined() ? 40000 : 6001);
    for (size_t i = 0; i < content.size(); ++i)
      content[i] = i / 9000 % 2 == 1 ? 0 : static_cast<u8>(i * i % 251);
    const auto file =
        std::make_shared<const File>(File{.path = "f", .identity = {.size = content.size()}});
    engine_.post(
        event::Joined{this, {"cpu", WorkerKind::cpu, {AlgorithmSet().set(), true, 99, 99}}});
    engine_.add(input::Begin{{file, nullptr, recipe_}, ReadMode::from_source});
    engine_.add(input::Data{share(std::move(content)), true});
    engine_.close();
    engine_.advance({});
  }

  // Null if no task is waiting.
  TaskPtr next() {
    if (waiting_.empty()) return nullptr;
    TaskPtr task = waiting_.back();
    waiting_.pop_back();
    return task;
  }

  void accept(const Task& task, TaskResult result) {
    result.task = task.id;
    engine_.post(event::Finished{this, std::move(result)});
    engine_.advance({});
  }

  bool is_done() const { return engine_.is_done(); }

 private:
  void submit(TaskPtr task) override { waiting_.push_back(std::move(task)); }

  RecipePtr recipe_;
  Output nowhere_{"/dev/null"};
  ManifestWriter manifest_{recipe_, {}, nowhere_};
  ListingWriter listing_{recipe_->specs[0], {}, nowhere_};
  test::SimulatedEngine engine_;
  std::vector<TaskPtr> waiting_;
};

void answer(const protocol::Request& request) {
  const auto has_bytes = [](const Span& span) { return span.inline_data.has_value(); };
  if (request.task.recipe->specs.empty() || request.task.requirements.bytes > 256 * kKiB ||
      !std::ranges::all_of(request.task.spans, has_bytes))
    return;
  protocol::Writer out;
  protocol::put_results(out, *request.task.recipe,
                        compute(std::make_shared<const Task>(request.task)));
  insist(out.bytes().size() <= request.result_bytes_max, "a result fits its reservation");
  protocol::Reader in(out.bytes());
  protocol::get_results(in, request.task);
}

}  // namespace

void server(Input input) {
  static BufferPool pool(limits::kPartBytes);
  protocol::ServerConnection connection(pool);
  std::vector<protocol::Request> requests;
  try {
    feed(with_good_checksums(input), connection, [&](protocol::ServerConnection::Event event) {
      if (std::holds_alternative<protocol::Hello>(event)) connection.welcome();
      if (const auto* begun = std::get_if<protocol::ServerConnection::RequestHeader>(&event))
        begun->request != nullptr && begun->request->id == 13 ? connection.skip_request()
                                                              : connection.admit();
      if (std::holds_alternative<protocol::ServerConnection::Ping>(event) &&
          connection.has_request())
        connection.defer_request();
      if (auto* request = std::get_if<protocol::Request>(&event))
        requests.push_back(std::move(*request));
      if (connection.detached_room()) connection.received_detached();
      return requests.size() < 2 &&
             !std::holds_alternative<protocol::ServerConnection::Goodbye>(event);
    });
  } catch (const protocol::Malformed&) {
    // A server would drop the peer, but still run the requests that it has received.
  }
  // Outside the try block: Malformed from here would be a bug in the server.
  for (const protocol::Request& request : requests) answer(request);
}

std::vector<Bytes> server_seeds() {
  std::vector<Bytes> seeds;
  for (size_t number = 0; number < recipes().size(); ++number) {
    ClientJob job(number);
    while (const TaskPtr task = job.next()) {
      const protocol::Packet& data = *task->spans.at(0).inline_data;
      Bytes scratch(limits::kPartBytes);
      const auto packed = protocol::lz4_pack(data.at(0).bytes, scratch);
      const auto seed = [&](const protocol::SpanSource& source, protocol::Packet part,
                            protocol::Packing how) {
        append(seeds.emplace_back(), encode(protocol::Hello{}));
        append(seeds.back(), protocol::make_packet(FrameType::ping));
        protocol::RequestEncoder encoder(1, protocol::kAnyDevice, *task, {&source, 1});
        append(seeds.back(), encoder.next_frame(std::move(part), how));
      };
      seed(protocol::InData{}, data, protocol::Packing::none);
      if (packed) seed(protocol::InData{}, {{nullptr, *packed}}, protocol::Packing::lz4);
      seed(protocol::Reference{"/export/f"}, {}, protocol::Packing::none);
      job.accept(*task, compute(task));
    }
  }
  append(seeds.emplace_back(), encode(protocol::Hello{}));
  append(seeds.back(), encode(protocol::UcxAddress{"address"}));
  append(seeds.back(), protocol::make_packet(FrameType::ucx_start));
  protocol::Packet ping = protocol::make_packet(FrameType::ping, {}, {share(Bytes(8))});
  protocol::detach_bulk(ping);
  append(seeds.back(), ping);
  return seeds;
}

// The first byte chooses the job.
void client(Input input) try {
  if (input.empty()) return;
  ClientJob job(input[0]);
  protocol::ClientConnection connection({}, {});
  connection.ping(share({1}));
  std::map<protocol::RequestId, TaskPtr> asked;
  const auto ask = [&] {
    while (const TaskPtr task = job.next()) connection.expect(task->id, asked[task->id] = task);
    insist(job.is_done() || !asked.empty(), "a run that is not done has something to wait for");
  };
  ask();
  feed(with_good_checksums(input.subspan(1)), connection,
       [&](protocol::ClientConnection::Event event) {
         if (auto* answer = std::get_if<protocol::ClientConnection::Answer>(&event)) {
           job.accept(*asked.extract(answer->request).mapped(), std::move(answer->result));
           ask();
         }
         return true;
       });
} catch (const protocol::ConnectionError&) {
  // The server is dropped.
}

std::vector<Bytes> client_seeds() {
  protocol::Capabilities capabilities{
      .software = "DRAGON", .window_requests = 8, .exports = {"/a"}};
  capabilities.devices.push_back({.name = "cpu", .route = {7}});
  std::vector<Bytes> seeds;
  for (size_t number = 0; number < recipes().size(); ++number) {
    Bytes& seed = seeds.emplace_back(1, static_cast<u8>(number));
    if (number == 0) append(seed, encode(capabilities));
    ClientJob job(number);
    std::vector<TaskPtr> asked;
    for (size_t answered = 0; !job.is_done(); ++answered) {
      while (const TaskPtr task = job.next()) asked.push_back(task);
      const TaskPtr task = asked.at(answered);
      append(seed, protocol::encode_response(task->id, 0, *task->recipe, compute(task), {}));
      job.accept(*task, compute(task));
    }
    append(seed, encode(protocol::ErrorMessage{protocol::ErrorCode::stopping, "it is stopping"}));
  }
  return seeds;
}

// The input is tried as the header of a UCX message, and as what a server sends once UCX is in use.
void ucx(Input input) try {
  const protocol::UcxToken token{1, 2};
  if (const std::optional<u64> number = protocol::decode_ucx_header(input, token))
    insist(std::ranges::equal(protocol::encode_ucx_header(token, *number), input),
           "only a header with the token is accepted");
  protocol::ClientConnection connection({}, {});
  connection.ping(share({1}));
  feed(with_good_checksums(input), connection, [&](const protocol::ClientConnection::Event& event) {
    if (std::holds_alternative<protocol::UcxAddress>(event)) connection.expect_detached_bulk();
    if (connection.detached_room()) connection.received_detached();
    return true;
  });
} catch (const protocol::ConnectionError&) {
  // The server is dropped.
}

std::vector<Bytes> ucx_seeds() {
  Bytes frames;
  append(frames, encode(protocol::Capabilities{.features = {.ucx = true}, .window_requests = 8}));
  append(frames, encode(protocol::UcxAddress{"address", {1, 2}}));
  protocol::Packet pong = protocol::make_packet(FrameType::pong, {}, {share({1})});
  protocol::detach_bulk(pong);
  append(frames, pong);
  return {frames, protocol::encode_ucx_header({1, 2}, 0)};
}

void stream(Input input) {
  put_on_standard_input(with_good_checksums(input));
  StreamSource source(STDIN_FILENO);
  Output nowhere("/dev/null");
  const auto recipe = std::make_shared<const Recipe>(recipes()[input.size() % 2]);
  ManifestWriter writer(recipe, {.format = Format::jsonl}, nowhere);
  Log log("fuzz");
  run_job({source, std::ref(writer), recipe}, one_thread(), log, ".");
}

void discovery(Input input) {
  const Bytes datagram = with_good_checksums(input);
  if (const auto query = protocol::query_in(datagram)) {
    const protocol::Announcement reply{query->nonce, 1, 1, std::string(1000, 'h')};
    insist(to_datagram(reply).size() <= datagram.size(), "a reply is no larger than its query");
  }
  if (const auto heard = protocol::announcement_in(datagram))
    insist(protocol::announcement_in(to_datagram(*heard)).value().port == heard->port,
           "it reads back");
}

std::vector<Bytes> discovery_seeds() {
  return {to_datagram(protocol::Query{1}), to_datagram(protocol::Announcement{1, 2, 3, "host"})};
}

}  // namespace dragon::fuzz
