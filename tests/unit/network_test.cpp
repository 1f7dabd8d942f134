#include "base/error.h"
#include "base/limits.h"
#include "engine/workers/remote/compression_policy.h"
#include "net/address.h"
#include "protocol/client_connection.h"
#include "protocol/results.h"
#include "protocol/server_connection.h"
#include "support/catch.h"
#include "support/oracle.h"
#include "tools/serve/budget.h"

namespace dragon::test {
namespace {

using namespace std::chrono_literals;

bool is_in(const std::string& host, std::string_view range) {
  return net::Network::parse(range)->contains(net::resolve({.place = host}, false).addresses.at(0));
}

// Whether a CompressionPolicy compresses, after it has measured these speeds and this ratio.
bool compresses(double link_speed, double ratio, double lz4_speed, double threads = 1) {
  remote::CompressionPolicy policy(Compression::automatic, threads);
  const Clock::time_point start;
  policy.note_sending(start);
  policy.note_sent(kMiB, start + ticks(Seconds(kMiB / link_speed)));
  policy.note_compression(kMiB, static_cast<size_t>(ratio * kMiB), Seconds(kMiB / lz4_speed));
  return policy.advise(start) == remote::CompressionPolicy::Advice::compress;
}

}  // namespace

TEST_CASE("addresses are read as people write them") {
  const auto read = [](std::string_view text) { return net::Address::parse("", text).text(); };
  REQUIRE(read("gpu1.example.org") == "gpu1.example.org:9876");
  REQUIRE(read("127.0.0.1:1") == "127.0.0.1:1");
  REQUIRE(read("::1") == "[::1]:9876");
  REQUIRE(read("[::1]") == "[::1]:9876");
  REQUIRE(read("[fe80::1%eth0]:65535") == "[fe80::1%eth0]:65535");
  REQUIRE(read("unix:a:b") == "unix:a:b");
  for (const char* bad :
       {"", ":1", "a:", "a:0", "a:65536", "a:b", "-a", "a b", "[::1", "http://a", "unix:"}) {
    CAPTURE(bad);
    REQUIRE_THROWS_AS(read(bad), UsageError);
  }
}

TEST_CASE("a CIDR range contains only addresses with its prefix and address family") {
  REQUIRE(is_in("127.255.0.1", "127.0.0.0/8"));
  REQUIRE(!is_in("128.0.0.1", "127.0.0.0/8"));
  REQUIRE(is_in("127.0.0.5", "127.0.0.4/31"));
  REQUIRE(!is_in("127.0.0.6", "127.0.0.4/31"));
  REQUIRE(is_in("::ffff:127.0.0.1", "127.0.0.1"));
  REQUIRE(is_in("::1", "::/0"));
  REQUIRE(!is_in("127.0.0.1", "::/0"));
  REQUIRE(!is_in("::1", "0.0.0.0/0"));
  for (const char* bad : {"", "127.0.0.1/33", "::1/129", "127.0.0/8", "localhost", "127.0.0.1/"})
    REQUIRE(!net::Network::parse(bad));
}

TEST_CASE("memory goes to the client that holds least, and nobody gets more than half") {
  using Budget = serve::Budget;
  Budget budget(8 * kMiB);
  std::string granted;
  std::map<char, Budget::AccountPtr> accounts;
  for (const char name : {'a', 'b', 'c', 'x', 'y'})
    accounts[name] = std::make_shared<Budget::Account>();
  const auto ask = [&](char name, u64 buffers) {
    return std::make_unique<Budget::Lease>(budget, accounts[name], Budget::Cost{buffers},
                                           name >= 'x', [&granted, name] { granted += name; });
  };
  auto a1 = ask('a', 2), a2 = ask('a', 2), a3 = ask('a', 1), b1 = ask('b', 4), c1 = ask('c', 2);
  REQUIRE((a2->is_granted() && !a3->is_granted() && b1->is_granted() && !c1->is_granted()));
  REQUIRE(budget.is_under_pressure(Clock::now() + 2s));
  a1.reset();
  b1.reset();
  REQUIRE(granted == "ca");
  REQUIRE(budget.bytes_in_use() == 5 * kMiB);

  // Confined clients wait for each other, and nobody waits behind them.
  a2.reset();
  a3.reset();
  auto x1 = ask('x', 3), y1 = ask('y', 3), b2 = ask('b', 2);
  REQUIRE((x1->is_granted() && !y1->is_granted() && b2->is_granted()));
  REQUIRE(!budget.is_under_pressure(Clock::now() + 2s));
}

TEST_CASE("auto compresses only if the data shrinks and LZ4 can outrun the link") {
  REQUIRE(compresses(120e6, 0.5, 500e6));
  REQUIRE(!compresses(120e6, 1, 5e9));
  REQUIRE(!compresses(1.2e9, 0.5, 500e6));
  REQUIRE(compresses(1.2e9, 0.5, 500e6, 4));
  REQUIRE(!compresses(120e6, 0.5, 500e6, 0));
}

TEST_CASE("five seconds of silence end a connection, but a trickle or a stopped client does not") {
  Clock::time_point now;
  protocol::ClientConnection connection({}, now);
  u64 bytes = 0;
  for (int i = 0; i < 30; ++i) connection.tick(now += 1s, bytes += i % 4 == 0 ? 1 : 0, 0);
  REQUIRE(connection.take_output().size() == 31);
  connection.tick(now += 1s, ++bytes, 0);
  connection.tick(now += 1h, bytes, 0);
  for (int i = 0; i < 3; ++i) connection.tick(now += 1s, bytes, 0);
  REQUIRE_THROWS_AS(connection.tick(now += 1s, bytes, 0), protocol::ConnectionError);
}

TEST_CASE("detached bulk data is checked, and a request that is given up spoils no later one") {
  using Connection = protocol::ServerConnection;
  enum class Fate { whole, damaged, refused, deferred };
  BufferPool pool(limits::kPartBytes);
  Connection connection(pool);
  connection.welcome();
  const SharedBytes data = share(std::vector<u8>(1000, 7));
  const Span span{.file = std::make_shared<const File>(), .length = 1000, .reaches_file_end = true};
  const Task task{0, std::make_shared<const Recipe>(Recipe{{{Algorithm::md5}}}), {span}};

  const auto feed = [&](std::span<const u8> bytes) {
    Connection::Event event;
    for (const u8 byte : bytes) {
      REQUIRE(!connection.detached_room());
      connection.room()[0] = byte;
      event = connection.received(1);
      if (std::holds_alternative<Connection::RequestHeader>(event)) break;
    }
    return event;
  };
  for (const SharedBytes& piece : protocol::make_packet(protocol::FrameType::ucx_start))
    feed(piece.bytes);

  for (const Fate fate : {Fate::damaged, Fate::refused, Fate::deferred, Fate::whole}) {
    const protocol::SpanSource source;
    protocol::Packet frame = protocol::RequestEncoder(1, 0, task, {&source, 1})
                                 .next_frame({data}, protocol::Packing::none);
    REQUIRE(protocol::size_of(protocol::detach_bulk(frame)) == data.bytes.size());
    feed(frame.at(0).bytes);
    fate == Fate::refused ? connection.skip_request() : connection.admit();
    if (fate == Fate::deferred) connection.defer_request();
    const std::span<u8> room = connection.detached_room().value();
    const bool is_given_up = fate == Fate::refused || fate == Fate::deferred;
    REQUIRE(room.size() == (is_given_up ? 0 : data.bytes.size()));
    std::ranges::fill(room, fate == Fate::damaged ? u8{6} : u8{7});
    connection.received_detached();
    const Connection::Event event = feed(frame.at(1).bytes);
    REQUIRE(std::holds_alternative<protocol::Request>(event) == (fate == Fate::whole));
    REQUIRE(std::holds_alternative<protocol::ErrorMessage>(event) == (fate == Fate::damaged));
    REQUIRE(!connection.is_in_mid_message());
  }
}

TEST_CASE("a result that does not fit its span never reaches the assembler") {
  const auto recipe = std::make_shared<const Recipe>(
      Recipe{{{Algorithm::sha256}, {Algorithm::crc32, CutMode::fixed_chunks, 1000}}});
  const Task task{0, recipe, {{.file = std::make_shared<const File>(), .length = 2500}}};
  const std::vector<Pieces> right{{.tail = kernels::ChainState{.bytes = 2500}},
                                  {.digests = Bytes(8), .tail = kernels::crc::Fragment{7, 500}}};
  const auto pass = [&](const std::vector<Pieces>& specs) {
    protocol::Writer out;
    protocol::put_results(out, *recipe, {0, {{.by_spec = specs}}});
    REQUIRE(out.bytes().size() <= protocol::result_bytes_max(task));
    protocol::Reader in(out.bytes());
    return protocol::get_results(in, task).at(0).by_spec;
  };
  REQUIRE((pass(right) == right));
  REQUIRE_THROWS_AS(pass({{.tail = kernels::ChainState{.bytes = 2436}}, right[1]}),
                    protocol::Malformed);
  REQUIRE_THROWS_AS(pass({{.digests = Bytes(32)}, right[1]}), protocol::Malformed);
  REQUIRE_THROWS_AS(pass({right[0], {.digests = Bytes(4), .tail = right[1].tail}}),
                    protocol::Malformed);
  REQUIRE_THROWS_AS(pass({right[0], {.digests = Bytes(12), .tail = right[1].tail}}),
                    protocol::Malformed);
  REQUIRE_THROWS_AS(pass({right[0]}), protocol::Malformed);
}

}  // namespace dragon::test
