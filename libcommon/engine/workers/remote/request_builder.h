// Turns tasks into frames that are ready to send: reads whatever cannot go as a reference, then
// compresses and encodes it. This runs on separate threads, so a slow disk never delays a PING.
#pragma once

#include <condition_variable>
#include <deque>

#include "base/limits.h"
#include "base/machine.h"
#include "engine/workers/remote/compression_policy.h"
#include "io/reader.h"

namespace dragon::remote {

// Where a server can read files for itself.
struct SharedStorage {
  // Returns nullopt unless a share covers `real_path` and the server exports it.
  std::optional<std::string> path_on_server(const std::string& real_path) const;

  std::vector<Share> shares;
  std::vector<std::string> exports;
};

struct RemoteTask {
  TaskPtr task;
  protocol::DeviceId device = 0;
  // For each span: the server could not use a reference to it. May be empty.
  std::vector<bool> needs_bytes{};
};

struct EncodedRequest {
  std::vector<protocol::Packet> frames;
  // These two are by span. A span that could not be read is sent as zeros, and its result ignored.
  std::vector<bool> is_reference;
  std::vector<std::optional<InputError>> input_errors;
  Seconds processor_time{};
};

// Belongs to one thread.
class RequestBuilder {
 public:
  RequestBuilder(Storage& storage, BufferPool& pool)
      : real_paths_(storage.root()), reader_(storage), pool_(pool) {}

  EncodedRequest build(protocol::RequestId id, const RemoteTask& remote_task,
                       const SharedStorage& shared, CompressionPolicy& policy);

 private:
  class Parts;

  std::optional<std::string> reference_to(const File& file, const SharedStorage& shared);
  std::optional<InputError> read(const Span& span, Parts& parts);

  RealPaths real_paths_;
  Reader reader_;
  BufferPool& pool_;
};

// A pool of RequestBuilder threads, started on demand. Any thread may use it.
class RequestBuilderPool {
 public:
  using Job = std::function<void(RequestBuilder&)>;

  RequestBuilderPool(unsigned threads_max, std::shared_ptr<Storage> storage);
  RequestBuilderPool(const RequestBuilderPool&) = delete;
  RequestBuilderPool& operator=(const RequestBuilderPool&) = delete;
  ~RequestBuilderPool();

  // The job must not throw.
  void run(Job job);

 private:
  void work();

  unsigned threads_max_;
  std::shared_ptr<Storage> storage_;
  BufferPool pool_{limits::kPartBytes, BufferPool::Pages::shared_huge};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  size_t idle_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace dragon::remote
