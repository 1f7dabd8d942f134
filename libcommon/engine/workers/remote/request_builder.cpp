#include "engine/workers/remote/request_builder.h"

#include <algorithm>

#include "base/limits.h"
#include "base/thread.h"

namespace dragon::remote {

std::optional<std::string> SharedStorage::path_on_server(const std::string& real_path) const {
  for (const Share& share : shares) {
    if (!is_beneath(real_path, share.local)) continue;
    std::string path = share.remote + real_path.substr(share.local.size());
    for (const std::string& exported : exports) {
      if (is_beneath(path, exported)) return path;
    }
  }
  return {};
}

// Splits a request's data into frames. Each part is encoded as soon as it is full, while it is
// still in the CPU cache. Inline data is copied only if it is to be compressed.
class RequestBuilder::Parts {
 public:
  Parts(protocol::RequestEncoder encoder, BufferPool& pool, CompressionPolicy& policy)
      : encoder_(std::move(encoder)), pool_(pool), compression_policy_(policy) {}

  void add(SharedBytes bytes) {
    while (!bytes.bytes.empty()) {
      const size_t count = std::min(bytes.bytes.size(), limits::kPartBytes - size_);
      append(bytes.part(0, count));
      bytes.bytes = bytes.bytes.subspan(count);
    }
  }

  // Up to `wanted` bytes to read into, which count once they are passed to filled().
  std::span<u8> room(u64 wanted) {
    if (!buffer_) buffer_ = pool_.take();
    return buffer_->bytes().subspan(size_, std::min<u64>(wanted, limits::kPartBytes - size_));
  }
  void filled(std::span<const u8> bytes) { append({buffer_, bytes}); }

  std::vector<protocol::Packet> finish() {
    if (size_ != 0 || frames_.empty()) seal();
    return std::move(frames_);
  }

 private:
  void append(SharedBytes piece) {
    size_ += piece.bytes.size();
    if (!pieces_.empty() && pieces_.back().owner == piece.owner &&
        std::to_address(pieces_.back().bytes.end()) == piece.bytes.data()) {
      std::span<const u8>& last = pieces_.back().bytes;
      last = {last.data(), last.size() + piece.bytes.size()};
    } else {
      pieces_.push_back(std::move(piece));
    }
    if (size_ == limits::kPartBytes) seal();
  }

  void seal() {
    CompressionPolicy::Advice advice = size_ == 0 ? CompressionPolicy::Advice::send_plain
                                                  : compression_policy_.advise(Clock::now());
    if (advice == CompressionPolicy::Advice::try_a_sample) {
      const std::span<const u8> first = pieces_.front().bytes;
      compress(first.first(std::min(first.size(), CompressionPolicy::kSampleBytes)));
      advice = compression_policy_.advise(Clock::now());
    }
    const std::optional<SharedBytes> packed =
        advice == CompressionPolicy::Advice::compress ? compress(gather()) : std::nullopt;
    frames_.push_back(packed ? encoder_.next_frame({*packed}, protocol::Packing::lz4)
                             : encoder_.next_frame(std::move(pieces_), protocol::Packing::none));
    pieces_.clear();
    buffer_.reset();
    size_ = 0;
  }

  // Makes the part contiguous. Bytes that were read from files are already in place in the buffer.
  std::span<const u8> gather() {
    if (pieces_.size() == 1) return pieces_.front().bytes;
    if (!buffer_) buffer_ = pool_.take();
    u8* to = buffer_->bytes().data();
    for (const auto& [owner, bytes] : pieces_) {
      if (bytes.data() != to) std::copy(bytes.begin(), bytes.end(), to);
      to += bytes.size();
    }
    return buffer_->bytes().first(size_);
  }

  std::optional<SharedBytes> compress(std::span<const u8> bytes) {
    const std::shared_ptr<Buffer> scratch = pool_.take();
    ProcessorClock clock;
    const auto packed = protocol::lz4_pack(bytes, scratch->bytes());
    compression_policy_.note_compression(bytes.size(), packed.value_or(bytes).size(), clock.lap());
    return packed ? std::optional(SharedBytes{scratch, *packed}) : std::nullopt;
  }

  protocol::RequestEncoder encoder_;
  BufferPool& pool_;
  CompressionPolicy& compression_policy_;
  std::vector<protocol::Packet> frames_;
  protocol::Packet pieces_;
  std::shared_ptr<Buffer> buffer_;
  size_t size_ = 0;
};

EncodedRequest RequestBuilder::build(protocol::RequestId id, const RemoteTask& remote_task,
                                     const SharedStorage& shared, CompressionPolicy& policy) {
  ProcessorClock clock;
  const Task& task = *remote_task.task;
  EncodedRequest request;
  std::vector<protocol::SpanSource> sources;
  size_t path_bytes = 0;
  for (size_t i = 0; i < task.spans.size(); ++i) {
    const bool must_send = task.spans[i].inline_data ||
                           (!remote_task.needs_bytes.empty() && remote_task.needs_bytes[i]);
    std::optional<std::string> path =
        must_send ? std::nullopt : reference_to(*task.spans[i].file, shared);
    path_bytes += path ? path->size() : 0;
    request.is_reference.push_back(path && path_bytes <= limits::kRequestPathBytesMax);
    sources.emplace_back();
    if (request.is_reference.back()) sources.back() = protocol::Reference{std::move(*path)};
  }

  Parts parts({id, remote_task.device, task, sources}, pool_, policy);
  request.input_errors.resize(task.spans.size());
  for (size_t i = 0; i < task.spans.size(); ++i) {
    const Span& span = task.spans[i];
    if (span.inline_data) {
      for (const SharedBytes& piece : *span.inline_data) parts.add(piece);
    } else if (!request.is_reference[i]) {
      request.input_errors[i] = read(span, parts);
    }
  }
  request.frames = parts.finish();
  request.processor_time = clock.lap();
  return request;
}

std::optional<std::string> RequestBuilder::reference_to(const File& file,
                                                        const SharedStorage& shared) {
  if (shared.shares.empty() || shared.exports.empty() || file.kind != FileKind::regular) return {};
  const std::optional<std::string> real_path = real_paths_.of(file);
  return real_path ? shared.path_on_server(*real_path) : std::nullopt;
}

std::optional<InputError> RequestBuilder::read(const Span& span, Parts& parts) {
  u64 position = span.offset;
  try {
    Reader::Handle file = reader_.open(*span.file, span.mode);
    // Read even an empty file, to check that it really is empty.
    if (span.readable_end() == 0) reader_.read(file, 0, {});
    while (position < span.readable_end()) {
      const std::span<u8> room = parts.room(span.readable_end() - position);
      reader_.read(file, position, room);
      position += room.size();
      parts.filled(room);
    }
    Reader::close(std::move(file));
    return {};
  } catch (InputError& error) {
    while (position < span.readable_end()) {
      const std::span<u8> room = parts.room(span.readable_end() - position);
      std::fill(room.begin(), room.end(), 0);
      position += room.size();
      parts.filled(room);
    }
    return std::move(error);
  }
}

RequestBuilderPool::RequestBuilderPool(unsigned threads_max, std::shared_ptr<Storage> storage)
    : threads_max_(threads_max), storage_(std::move(storage)) {
  threads_.push_back(start_thread([this] { work(); }));
}

RequestBuilderPool::~RequestBuilderPool() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void RequestBuilderPool::run(Job job) {
  std::unique_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  try {
    if (jobs_.size() > idle_ && threads_.size() < threads_max_)
      threads_.push_back(start_thread([this] { work(); }));
  } catch (const SystemError&) {
    // The existing threads will run the job.
  }
  lock.unlock();
  changed_.notify_one();
}

void RequestBuilderPool::work() {
  RequestBuilder builder(*storage_, pool_);
  while (true) {
    std::unique_lock lock(mutex_);
    ++idle_;
    changed_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    --idle_;
    if (stopping_) return;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job(builder);
  }
}

}  // namespace dragon::remote
