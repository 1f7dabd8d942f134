// Real UCX between channels in one process, with no network device.
#include "net/bulk_channel.h"

#include "base/random.h"
#include "support/catch.h"

namespace dragon::test {
namespace {

using net::BulkChannel;

constexpr protocol::UcxToken kToken{1, 2};

struct Channels {
  Channels() {
    sender.connect(receiver.address(), kToken);
    receiver.connect(sender.address(), kToken);
  }

  BulkChannel make() {
    return {loop, std::vector<std::string>(), [this](const std::string& cause) {
              failure = cause;
              loop.stop();
            }};
  }

  std::vector<u8> receive(size_t bytes) {
    const auto room = std::make_shared<std::vector<u8>>(bytes);
    receiver.receive(*room, room, [this] { loop.stop(); });
    loop.run();
    return *room;
  }

  net::Loop loop;
  std::string failure;
  BulkChannel sender = make();
  BulkChannel receiver = make();
};

}  // namespace

TEST_CASE("messages arrive in order and whole, unless they are discarded") {
  Channels channels;
  const std::vector<u8> bytes = random_bytes(kMiB);
  const SharedBytes whole = share(bytes);
  channels.sender.send({whole.part(0, 1)}, {});
  channels.sender.send({whole.part(5, 70000)}, {});
  channels.sender.send({whole.part(0, 3), whole.part(3, 99997), whole.part(100000, kMiB - 100000)},
                       {});
  REQUIRE(channels.receive(1) == std::vector{bytes[0]});
  channels.receive(0);
  REQUIRE((channels.receive(kMiB) == bytes));
  REQUIRE(channels.failure.empty());
}

TEST_CASE("a message without the token, or with a used number, is not taken") {
  Channels channels;
  const auto send_from_another = [&](const protocol::UcxToken& token) {
    BulkChannel stranger = channels.make();
    stranger.connect(channels.receiver.address(), token);
    stranger.send({share({66})}, [&] { channels.loop.stop(); });
    channels.loop.run();
  };
  send_from_another({1, 3});
  channels.sender.send({share({7})}, {});
  REQUIRE(channels.receive(1) == std::vector<u8>{7});
  send_from_another(kToken);
  channels.sender.send({share({8})}, {});
  REQUIRE(channels.receive(1) == std::vector<u8>{8});
}

TEST_CASE("a message of another size ends the channel, and nothing is written") {
  Channels channels;
  channels.sender.send({share({7, 7, 7})}, {});
  REQUIRE(channels.receive(2) == std::vector<u8>(2));
  REQUIRE(channels.failure.find("size") != std::string::npos);
}

}  // namespace dragon::test
