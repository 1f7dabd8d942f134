// The targets whose input is DRGN frames.
#include <unistd.h>

#include <cstring>
#include <map>

#include "base/checksum.h"
#include "base/log.h"
#include "engine/assemble/assembler.h"
#include "engine/pipeline.h"
#include "engine/plan/planner.h"
#include "engine/sources/stream_source.h"
#include "engine/workers/cpu/cpu_worker.h"
#include "formats/manifest/listing_writer.h"
#include "formats/manifest/manifest_writer.h"
#include "fuzz/fuzz.h"
#include "protocol/client_connection.h"
#include "protocol/discovery.h"
#include "protocol/results.h"
#include "protocol/server_connection.h"

namespace dragon::fuzz {
namespace {

using protocol::FrameType;

// Hardly any mutation would get past the checksums, so they are put right in most inputs.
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
  return run_here(task, kernels::supported_simd_levels().back());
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

// A client's planner and assembler, over one small file that is cut into many tasks.
class ClientJob {
 public:
  explicit ClientJob(size_t number)
      : recipe_(std::make_shared<const Recipe>(recipes()[number % recipes().size()])),
        planner_(recipe_, {2048, 2048, 1}),
        assembler_(recipe_,
                   recipe_->lists_chunks() ? static_cast<ResultSink&>(listing_) : manifest_, 0) {
    Bytes content(recipe_->specs[0].is_content_defined() ? 40000 : 6001);
    for (size_t i = 0; i < content.size(); ++i)
      content[i] = i / 9000 % 2 == 1 ? 0 : static_cast<u8>(i * i % 251);
    const auto file =
        std::make_shared<const File>(File{.path = "f", .identity = {.size = content.size()}});
    const FileId id = assembler_.open(file, true).file;
    planner_.add({id, 0}, file, true);
    planner_.supply(id, share(std::move(content)), true);
  }

  // Null unless there is something to do now.
  TaskPtr next() {
    if (waiting_.empty()) waiting_ = planner_.plan(kEndless);
    if (waiting_.empty()) return nullptr;
    TaskPtr task = waiting_.back();
    waiting_.pop_back();
    return task;
  }

  void accept(const Task& task, TaskResult result) {
    for (size_t i = 0; i < task.spans.size(); ++i) {
      planner_.complete(task.spans[i], result.spans[i]);
      assembler_.accept(task.spans[i], std::move(result.spans[i]));
    }
    assembler_.report();
    for (const Assembler::Request& request : assembler_.take_requests()) {
      if (const auto* rescan = std::get_if<Rescan>(&request)) planner_.rescan(*rescan);
      if (const auto* closed = std::get_if<Assembler::Closed>(&request))
        planner_.drop(closed->file);
      if (const auto* settled = std::get_if<Assembler::Consumed>(&request))
        planner_.release(settled->file, settled->offset);
    }
  }

  bool is_done() const { return assembler_.empty(); }

 private:
  RecipePtr recipe_;
  Output nowhere_{"/dev/null"};
  ManifestWriter manifest_{recipe_, {}, nowhere_};
  ListingWriter listing_{recipe_->specs[0], {}, nowhere_};
  Planner planner_;
  Assembler assembler_;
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
      if (const auto* begun = std::get_if<protocol::ServerConnection::Announcement>(&event))
        begun->request != nullptr && begun->request->id == 13 ? connection.pass_over()
                                                              : connection.admit();
      if (std::holds_alternative<protocol::ServerConnection::Ping>(event) &&
          connection.has_request())
        connection.put_off_request();
      if (auto* request = std::get_if<protocol::Request>(&event))
        requests.push_back(std::move(*request));
      return requests.size() < 2 &&
             !std::holds_alternative<protocol::ServerConnection::Goodbye>(event);
    });
  } catch (const protocol::Malformed&) {
    // The peer is dropped, but what it has asked for is done.
  }
  // Here Malformed would be the server's own fault.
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

void stream(Input input) {
  put_on_standard_input(with_good_checksums(input));
  StreamSource source(STDIN_FILENO);
  Output nowhere("/dev/null");
  const auto recipe = std::make_shared<const Recipe>(recipes()[input.size() % 2]);
  ManifestWriter writer(recipe, {.format = Format::jsonl}, nowhere);
  Log log("fuzz");
  run_pipeline({source, writer, recipe, one_thread(), "."}, log);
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
