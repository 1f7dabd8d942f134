#include "tools/diff/side_server.h"

#include <fmt/core.h>

#include "base/host.h"
#include "base/thread.h"
#include "tools/diff/channel.h"
#include "tools/diff/file_hasher.h"
#include "tools/diff/tree_lister.h"

namespace dragon::diff {
namespace {

constexpr std::chrono::milliseconds kBytesReadInterval{250};

void send(MessageWriter& out, const FromSide& message) {
  out.send(FromSideCodec().encode(message));
}

void sending_any_error(MessageWriter& out, const std::function<void()>& work) try {
  work();
} catch (const Cancellation::Cancelled&) {
  // The peer has gone.
} catch (const Error& error) {
  send(out, Fatal{error.subject(), error.cause(),
                  dynamic_cast<const WrongResultsError*>(&error) != nullptr});
} catch (const std::bad_alloc&) {
  send(out, Fatal{"", "out of memory; try a smaller --memory or fewer threads"});
} catch (const std::exception& error) {
  send(out, Fatal{"", error.what()});
}

// The entries that have been sent, and that the peer has yet to release.
class Window {
 public:
  // Waits for room. Throws Cancelled.
  void add(size_t bytes, std::optional<File> file) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_cancelled_ || bytes_ < limits::kDiffWindowBytes; });
    if (is_cancelled_) throw Cancellation::Cancelled();
    entries_.emplace_back(bytes, std::move(file));
    bytes_ += bytes;
  }

  // Returns the file of the last of them, if it has one.
  std::optional<File> release(u64 count) {
    const std::lock_guard lock(mutex_);
    protocol::require(count != 0 && count <= entries_.size(),
                      "it names an entry that is not there");
    std::optional<File> last = std::move(entries_[count - 1].second);
    for (; count != 0; --count, entries_.pop_front()) bytes_ -= entries_.front().first;
    changed_.notify_one();
    return last;
  }

  void cancel() {
    const std::lock_guard lock(mutex_);
    is_cancelled_ = true;
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<size_t, std::optional<File>>> entries_;
  size_t bytes_ = 0;
  bool is_cancelled_ = false;
};

class SideServer {
 public:
  SideServer(const Request& request, SideResources resources, MessageWriter& out)
      : resources_(std::move(resources)),
        out_(out),
        lister_(request, resources_.walk_threads, resources_.is_own_output),
        hasher_(request.chunk_bytes) {}
  SideServer(const SideServer&) = delete;
  SideServer& operator=(const SideServer&) = delete;

  ~SideServer() {
    window_.cancel();
    lister_.cancel();
    hasher_.cancel();
  }

  void run(MessageReader& in) {
    threads_.push_back(start_thread([this] { sending_any_error(out_, [this] { list(); }); }));
    if (resources_.engine != nullptr)
      threads_.push_back(start_thread([this] { sending_any_error(out_, [this] { hash(); }); }));
    while (const std::optional<std::string_view> encoded = in.next()) {
      const ToSide message = decode_to_side(*encoded);
      protocol::require(!std::holds_alternative<Request>(message), "it has a second request");
      if (const auto* release = std::get_if<Release>(&message)) {
        std::optional<File> file = window_.release(release->entries);
        if (!release->reads_last) continue;
        protocol::require(file && resources_.engine != nullptr,
                          "it asks for content that is not there");
        hasher_.add(std::move(file).value());
      } else {
        hasher_.close();
      }
    }
  }

 private:
  void list() {
    name_this_thread("list");
    FromSideCodec codec;
    while (std::optional<TreeLister::Listed> listed = lister_.next()) {
      window_.add(window_bytes_of(listed->entry), std::move(listed->file));
      out_.send(codec.encode(std::move(listed->entry)));
    }
    send(out_, EndOfEntries{});
  }

  void hash() {
    name_this_thread("digests");
    Clock::time_point next_report = Clock::now() + kBytesReadInterval;
    hasher_.run(
        *resources_.engine, [&](FileRead read) { send(out_, std::move(read)); },
        [&](const Progress& progress) {
          if (resources_.on_tick) resources_.on_tick(progress);
          if (Clock::now() < next_report) return;
          send(out_, BytesRead{progress.bytes_done});
          next_report = Clock::now() + kBytesReadInterval;
        });
  }

  SideResources resources_;
  MessageWriter& out_;
  TreeLister lister_;
  Window window_;
  FileHasher hasher_;
  std::vector<std::jthread> threads_;
};

}  // namespace

void serve_side(int input, int output,
                const std::function<SideResources(const Request&)>& resources_for) {
  MessageWriter out(output, fmt::format("{0}{1} {1}\n", kGreeting, kExchangeVersion));
  sending_any_error(out, [&] {
    send(out, Hello{host_name() + " " + machine_id(), boot_id(), sees_trusted_xattrs()});
    MessageReader in(input);
    const std::optional<std::string_view> first = in.next();
    if (!first) return;
    const ToSide message = decode_to_side(*first);
    protocol::require(std::holds_alternative<Request>(message), "the request does not come first");
    const auto& request = std::get<Request>(message);
    protocol::require(request.chunk_bytes >= limits::kChunkBytesMin &&
                          request.chunk_bytes <= limits::kChunkBytesMax,
                      "the size of its chunks is invalid");
    SideServer(request, resources_for(request), out).run(in);
  });
}

}  // namespace dragon::diff
