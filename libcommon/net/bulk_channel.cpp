#include "net/bulk_channel.h"

#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "net/ucx/loader.h"

namespace dragon::net {
namespace {

template <class Action>
auto naming_ucx_in_errors(Action action) try {
  return action();
} catch (const std::runtime_error& error) {
  throw Error("UCX", error.what());
}

}  // namespace

BulkChannel::BulkChannel(Loop& loop, const ucx::Devices& devices, OnFailure on_failure)
    : on_failure_(std::move(on_failure)),
      link_(ucx::make_link(devices)),
      address_(naming_ucx_in_errors([&] { return link_->address(); })),
      watch_(loop, link_->descriptor(), [this] { make_progress(); }),
      again_(loop, [this] { make_progress(); }) {}

void BulkChannel::connect(const std::string& peer_address, const protocol::UcxToken& token) {
  naming_ucx_in_errors([&] { link_->connect(peer_address); });
  token_ = token;
  watch_.start(UV_READABLE);
  again_.once({});
}

void BulkChannel::send(std::vector<SharedBytes> pieces, Done done) {
  if (is_stopped_) return;
  std::vector<u8> header = protocol::encode_ucx_header(token_.value(), messages_sent_++);
  transfers_.emplace(link_->send(std::move(header), std::move(pieces)), std::move(done));
  again_.once({});
}

void BulkChannel::receive(std::span<u8> room, std::shared_ptr<const void> owner, Done done) {
  if (is_stopped_) return;
  receptions_.push_back({room, std::move(owner), std::move(done)});
  again_.once({});
}

void BulkChannel::stop() {
  is_stopped_ = true;
  watch_.stop();
  again_.stop();
}

void BulkChannel::make_progress() {
  // UCX can stay busy with nothing to do, as when the peer has frozen in the middle of a message.
  constexpr std::chrono::milliseconds kPause{1};
  again_.stop();
  ucx::Link::Progress progress = link_->progress();
  if (!progress.may_sleep) again_.once(progress.events.empty() ? kPause : Clock::duration());
  for (ucx::Link::Event& event : progress.events) {
    if (!is_stopped_) std::visit([&](auto& kind) { on(kind); }, event);
  }
  start_receptions();
}

// UCX takes messages from anyone. One without the token, or with a number that has been used, is
// dropped before any of its data is read.
void BulkChannel::on(ucx::Link::Announced& announced) {
  const std::optional<u64> number = protocol::decode_ucx_header(announced.header, token_.value());
  if (!number || *number < messages_received_ || announced_.contains(*number))
    return link_->discard(announced.message);
  if (*number - messages_received_ >= limits::kUcxMessagesAheadMax)
    return on(ucx::Link::Failed{"too many messages are waiting"});
  announced_.emplace(*number, std::move(announced));
}

void BulkChannel::on(const ucx::Link::Completed& completed) {
  if (const Done done = std::move(transfers_.extract(completed.transfer).mapped())) done();
}

void BulkChannel::on(const ucx::Link::Failed& failed) {
  stop();
  on_failure_("UCX: " + failed.cause);
}

void BulkChannel::start_receptions() {
  while (!is_stopped_ && !receptions_.empty() && announced_.contains(messages_received_)) {
    const ucx::Link::Announced next = std::move(announced_.extract(messages_received_++).mapped());
    Reception reception = std::move(receptions_.front());
    receptions_.pop_front();
    again_.once({});
    if (reception.room.empty()) {
      link_->discard(next.message);
      reception.done();
    } else if (reception.room.size() == next.bytes) {
      transfers_.emplace(link_->receive(next.message, reception.room, std::move(reception.owner)),
                         std::move(reception.done));
    } else {
      on(ucx::Link::Failed{"a message is not of the size that its frame gives"});
    }
  }
}

}  // namespace dragon::net
