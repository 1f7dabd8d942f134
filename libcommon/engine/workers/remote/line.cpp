#include "engine/workers/remote/line.h"

#include <algorithm>

#include "base/host.h"

namespace dragon::remote {

Line::Line(net::Loop& loop, PackerPool& packers, Setup setup)
    : loop_(loop), packers_(packers), setup_(std::move(setup)) {}

void Line::open() {
  loop_.post([this, self = shared_from_this()] {
    net::Session::Listener& listener = *this;
    try {
      session_ = std::make_unique<net::Session>(loop_, setup_.server.route, setup_.hello, listener);
    } catch (const std::exception& error) {
      on(wire::Trouble{wire::Trouble::Kind::unreachable, error.what()});
    }
  });
}

void Line::submit(Order order, std::atomic<u64>& bytes_sent) {
  loop_.post([this, self = shared_from_this(), shipment = Shipment{std::move(order), &bytes_sent}] {
    if (!session_) return;
    waiting_.push_back(shipment);
    pack_more();
  });
}

void Line::close() {
  loop_.post([this, self = shared_from_this()] {
    if (session_) session_->close();
    session_.reset();
    waiting_.clear();
    under_way_.clear();
  });
}

void Line::pack_more() {
  while (!waiting_.empty() && under_way_.size() < window_requests_) {
    const u64 bytes = waiting_.front().order.task->demands.bytes;
    const u64 unsent = bytes_being_packed_ + session_->bytes_unsent();
    // However large the next is, it is read while the last is being sent.
    const bool link_runs_dry = bytes_being_packed_ == 0 && unsent <= limits::kPartBytes;
    if (unsent + bytes > setup_.unsent_bytes_max && !link_runs_dry) return;
    if (bytes_under_way_ + bytes > window_bytes_ && !under_way_.empty()) return;

    const wire::RequestId id = next_id_++;
    const Order order = under_way_.emplace(id, std::move(waiting_.front())).first->second.order;
    waiting_.pop_front();
    bytes_being_packed_ += bytes;
    bytes_under_way_ += bytes;
    packers_.run([this, self = shared_from_this(), id, order](Packer& packer) {
      try {
        loop_.post(
            [this, self, id, parcel = packer.pack(id, order, shared_, *governor_)]() mutable {
              if (session_) send(id, std::move(parcel));
            });
      } catch (const std::bad_alloc&) {
        setup_.report(wire::Trouble{wire::Trouble::Kind::closed, "out of memory at this end"});
      }
    });
  }
}

void Line::send(wire::RequestId id, Parcel parcel) {
  Shipment& shipment = under_way_.at(id);
  bytes_being_packed_ -= shipment.order.task->demands.bytes;
  if (session_->bytes_unsent() == 0) governor_->note_sending(Clock::now());
  session_->request(id, shipment.order.task, std::exchange(parcel.frames, {}),
                    [this, bytes_sent = shipment.bytes_sent](u64 bytes) {
                      *bytes_sent += bytes;
                      governor_->note_sent(bytes, Clock::now());
                      pack_more();
                    });
  shipment.parcel = std::move(parcel);
  pack_more();
}

Line::Shipment Line::take(wire::RequestId id) {
  Shipment shipment = std::move(under_way_.extract(id).mapped());
  bytes_under_way_ -= shipment.order.task->demands.bytes;
  return shipment;
}

void Line::send_bytes_instead(Shipment shipment, const std::vector<bool>& unusable) {
  Order& order = shipment.order;
  order.needs_bytes.resize(unusable.size());
  for (size_t i = 0; i < unusable.size(); ++i)
    order.needs_bytes[i] = order.needs_bytes[i] || unusable[i];
  const auto first = std::find(unusable.begin(), unusable.end(), true) - unusable.begin();
  setup_.report(Unshared{order.task->spans[static_cast<size_t>(first)].file});
  waiting_.push_front({std::move(order), shipment.bytes_sent});
}

void Line::on(wire::Capabilities capabilities) {
  if (!governor_) {
    governor_.emplace(capabilities.features.lz4 ? setup_.server.compression : Compression::off,
                      setup_.threads_for_lz4);
    if (capabilities.features.references) shared_ = {setup_.server.shares, capabilities.exports};
    is_on_this_machine_ = is_this_machine(capabilities.host, capabilities.machine_id);
  }
  window_requests_ = capabilities.window_requests;
  window_bytes_ = capabilities.window_bytes;
  setup_.report(Opened{std::move(capabilities), session_->round_trip()});
}

void Line::on(wire::ClientConnection::Answer answer) {
  Shipment shipment = take(answer.request);
  Parcel& parcel = shipment.parcel;
  TaskResult& result = answer.result;
  std::vector<bool> unusable(result.spans.size());
  bool blames_our_bytes = false;
  for (size_t i = 0; i < result.spans.size(); ++i) {
    unusable[i] = result.spans[i].fault && parcel.is_reference[i];
    blames_our_bytes |= result.spans[i].fault && !parcel.is_reference[i];
    if (parcel.faults[i]) result.spans[i] = {std::move(parcel.faults[i])};
  }
  // A server on this machine takes its time from the same processors.
  result.processor_time = (is_on_this_machine_ ? result.processor_time : Seconds()) +
                          parcel.processor_time + loop_.processor_lap();

  if (blames_our_bytes) {
    setup_.report(
        Done{std::move(shipment.order), Refusal{Setback::failure, "it left a result out"}});
  } else if (std::find(unusable.begin(), unusable.end(), true) != unusable.end()) {
    send_bytes_instead(std::move(shipment), unusable);
  } else {
    setup_.report(Done{std::move(shipment.order), std::move(result)});
  }
  pack_more();
}

void Line::on(wire::ErrorMessage refusal) {
  Shipment shipment = take(*refusal.request);
  const std::vector<bool> references = shipment.parcel.is_reference;
  if (refusal.code == wire::ErrorCode::not_exported &&
      std::find(references.begin(), references.end(), true) != references.end()) {
    send_bytes_instead(std::move(shipment), references);
  } else {
    const bool is_mishap =
        refusal.code == wire::ErrorCode::damaged || refusal.code == wire::ErrorCode::put_off;
    const Setback setback = is_mishap                                      ? Setback::mishap
                            : refusal.code == wire::ErrorCode::device_lost ? Setback::loss
                                                                           : Setback::failure;
    setup_.report(Done{std::move(shipment.order), Refusal{setback, std::move(refusal.text)}});
  }
  pack_more();
}

}  // namespace dragon::remote
