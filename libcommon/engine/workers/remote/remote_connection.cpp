#include "engine/workers/remote/remote_connection.h"

#include <algorithm>

#include "base/host.h"
#include "base/limits.h"

namespace dragon::remote {

RemoteConnection::RemoteConnection(net::Loop& loop, RequestBuilderPool& builders, Setup setup)
    : loop_(loop), builders_(builders), setup_(std::move(setup)) {}

void RemoteConnection::open() {
  loop_.post([this, self = shared_from_this()] {
    net::Session::Listener& listener = *this;
    try {
      session_ = std::make_unique<net::Session>(loop_, setup_.server.route, setup_.hello, listener);
    } catch (const std::exception& error) {
      on(protocol::ConnectionError{protocol::ConnectionError::Kind::unreachable, error.what()});
    }
  });
}

void RemoteConnection::submit(RemoteTask remote_task, std::atomic<u64>& bytes_sent) {
  loop_.post([this, self = shared_from_this(),
              pending = PendingRequest{std::move(remote_task), &bytes_sent}] {
    if (!session_) return;
    waiting_.push_back(pending);
    build_more();
  });
}

void RemoteConnection::close() {
  loop_.post([this, self = shared_from_this()] {
    if (session_) session_->close();
    session_.reset();
    waiting_.clear();
    under_way_.clear();
  });
}

void RemoteConnection::build_more() {
  while (!waiting_.empty() && under_way_.size() < window_requests_) {
    const u64 bytes = waiting_.front().remote_task.task->requirements.bytes;
    const u64 unsent = bytes_being_built_ + session_->bytes_unsent();
    // Exceed the budget if little is left to send, so that reading and sending always overlap.
    const bool link_is_nearly_idle = bytes_being_built_ == 0 && unsent <= limits::kPartBytes;
    if (unsent + bytes > setup_.unsent_bytes_max && !link_is_nearly_idle) return;
    if (bytes_under_way_ + bytes > window_bytes_ && !under_way_.empty()) return;

    const protocol::RequestId id = next_id_++;
    const RemoteTask remote_task =
        under_way_.emplace(id, std::move(waiting_.front())).first->second.remote_task;
    waiting_.pop_front();
    bytes_being_built_ += bytes;
    bytes_under_way_ += bytes;
    builders_.run([this, self = shared_from_this(), id, remote_task](RequestBuilder& builder) {
      try {
        loop_.post(
            [this, self, id,
             request = builder.build(id, remote_task, shared_, *compression_policy_)]() mutable {
              if (session_) send(id, std::move(request));
            });
      } catch (const std::bad_alloc&) {
        setup_.on_event(protocol::ConnectionError{protocol::ConnectionError::Kind::closed,
                                                  "out of memory at this end"});
      }
    });
  }
}

void RemoteConnection::send(protocol::RequestId id, EncodedRequest request) {
  PendingRequest& pending = under_way_.at(id);
  bytes_being_built_ -= pending.remote_task.task->requirements.bytes;
  // If none of it was in the page cache, there is nothing to send yet.
  TaskResult unread{pending.remote_task.task->id};
  for (const std::optional<InputError>& error : request.input_errors)
    unread.spans.push_back({error});
  if (std::ranges::all_of(unread.spans, &SpanResult::missed_cache)) {
    setup_.on_event(Done{take(id).remote_task, std::move(unread)});
    return build_more();
  }
  if (session_->bytes_unsent() == 0) compression_policy_->note_sending(Clock::now());
  session_->request(id, pending.remote_task.task, std::exchange(request.frames, {}),
                    [this, bytes_sent = pending.bytes_sent](u64 bytes) {
                      *bytes_sent += bytes;
                      compression_policy_->note_sent(bytes, Clock::now());
                      build_more();
                    });
  pending.request = std::move(request);
  build_more();
}

RemoteConnection::PendingRequest RemoteConnection::take(protocol::RequestId id) {
  PendingRequest pending = std::move(under_way_.extract(id).mapped());
  bytes_under_way_ -= pending.remote_task.task->requirements.bytes;
  return pending;
}

void RemoteConnection::send_bytes_instead(PendingRequest pending,
                                          const std::vector<bool>& unusable) {
  RemoteTask& remote_task = pending.remote_task;
  remote_task.needs_bytes.resize(unusable.size());
  for (size_t i = 0; i < unusable.size(); ++i)
    remote_task.needs_bytes[i] = remote_task.needs_bytes[i] || unusable[i];
  const auto first = std::find(unusable.begin(), unusable.end(), true) - unusable.begin();
  setup_.on_event(Unshared{remote_task.task->spans[static_cast<size_t>(first)].file});
  waiting_.push_front({std::move(remote_task), pending.bytes_sent});
}

void RemoteConnection::on(protocol::Capabilities capabilities) {
  if (!compression_policy_) {
    compression_policy_.emplace(
        capabilities.features.lz4 ? setup_.server.compression : Compression::off,
        setup_.threads_for_lz4);
    if (capabilities.features.references) shared_ = {setup_.server.shares, capabilities.exports};
    is_on_this_machine_ = is_this_machine(capabilities.host, capabilities.machine_id);
  }
  window_requests_ = capabilities.window_requests;
  window_bytes_ = capabilities.window_bytes;
  setup_.on_event(Opened{std::move(capabilities), session_->round_trip(), session_->transport()});
}

void RemoteConnection::on(protocol::ClientConnection::Answer answer) {
  PendingRequest pending = take(answer.request);
  EncodedRequest& request = pending.request;
  TaskResult& result = answer.result;
  std::vector<bool> unusable(result.spans.size());
  bool failed_on_sent_bytes = false;
  for (size_t i = 0; i < result.spans.size(); ++i) {
    unusable[i] = result.spans[i].input_error && request.is_reference[i];
    failed_on_sent_bytes |= result.spans[i].input_error && !request.is_reference[i];
    if (request.input_errors[i]) result.spans[i] = {std::move(request.input_errors[i])};
  }
  // A server on this machine uses the same processors, so its CPU time counts as ours.
  result.processor_time = (is_on_this_machine_ ? result.processor_time : Seconds()) +
                          request.processor_time + loop_.processor_lap();

  if (failed_on_sent_bytes) {
    setup_.on_event(
        Done{std::move(pending.remote_task), Refusal{RetryReason::failed, "it left a result out"}});
  } else if (std::find(unusable.begin(), unusable.end(), true) != unusable.end()) {
    send_bytes_instead(std::move(pending), unusable);
  } else {
    setup_.on_event(Done{std::move(pending.remote_task), std::move(result)});
  }
  build_more();
}

void RemoteConnection::on(protocol::ErrorMessage refusal) {
  PendingRequest pending = take(*refusal.request);
  const std::vector<bool> references = pending.request.is_reference;
  if (refusal.code == protocol::ErrorCode::not_exported &&
      std::find(references.begin(), references.end(), true) != references.end()) {
    send_bytes_instead(std::move(pending), references);
  } else {
    const bool is_transient = refusal.code == protocol::ErrorCode::damaged ||
                              refusal.code == protocol::ErrorCode::deferred;
    const RetryReason reason = is_transient ? RetryReason::transient
                               : refusal.code == protocol::ErrorCode::device_lost
                                   ? RetryReason::worker_lost
                                   : RetryReason::failed;
    setup_.on_event(Done{std::move(pending.remote_task), Refusal{reason, std::move(refusal.text)}});
  }
  build_more();
}

}  // namespace dragon::remote
