#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "net/socket.h"

namespace dragon::net {
namespace {

void set_option(int fd, int level, int name, int value) {
  ::setsockopt(fd, level, name, &value, sizeof value);
}

class SocketStream final : public Stream {
 public:
  // Without `output`, it writes to what it reads from.
  SocketStream(Loop& loop, Descriptor input, Descriptor output)
      : input_(adopt(loop, std::move(input))) {
    if (output) output_ = adopt(loop, std::move(output));
  }

  void read_into(Receiver& receiver) override {
    receiver_ = &receiver;
    if (has_ended_) return;
    const auto on_room = [](uv_handle_t* handle, size_t /*suggested*/, uv_buf_t* buffer) {
      *buffer = {};
      Loop::call<SocketStream>(handle, [&](SocketStream& self) {
        const std::span<u8> room = self.receiver_->room();
        *buffer = {reinterpret_cast<char*>(room.data()), room.size()};
      });
    };
    const auto on_read = [](uv_stream_t* handle, ssize_t count, const uv_buf_t* /*buffer*/) {
      Loop::call<SocketStream>(handle, [&](SocketStream& self) {
        if (count < 0) return self.end(static_cast<int>(count));
        self.bytes_in_ += static_cast<u64>(count);
        if (count > 0) self.receiver_->received(static_cast<size_t>(count));
      });
    };
    const int status = ::uv_read_start(input(), on_room, on_read);
    if (status < 0 && status != UV_EALREADY) end(status);
  }

  void pause() override { ::uv_read_stop(input()); }

  void write(std::vector<SharedBytes> pieces, std::function<void()> written) override {
    if (has_ended_) return;
    std::vector<uv_buf_t> buffers;
    u64 bytes = 0;
    for (const SharedBytes& piece : pieces) {
      buffers.push_back(
          {reinterpret_cast<char*>(const_cast<u8*>(piece.bytes.data())), piece.bytes.size()});
      bytes += piece.bytes.size();
    }
    auto write = std::make_unique<Write>(Write{{}, std::move(pieces), std::move(written)});
    write->request.data = write.get();
    const auto on_written = [](uv_write_t* request, int status) {
      const std::unique_ptr<Write> done(static_cast<Write*>(request->data));
      done->pieces.clear();
      Loop::call<SocketStream>(request->handle, [&](SocketStream& self) {
        if (status < 0) return self.end(status);
        if (done->written) done->written();
      });
    };
    const int status = ::uv_write(&write->request, output(), buffers.data(),
                                  static_cast<unsigned>(buffers.size()), on_written);
    if (status == UV_ENOMEM) throw std::bad_alloc();
    // Any other failure means that the socket is closed, which the next read reports.
    if (status < 0) return;
    static_cast<void>(write.release());
    bytes_queued_ += bytes;
  }

  void shut_down() override {
    auto request = std::make_unique<uv_shutdown_t>();
    const auto on_done = [](uv_shutdown_t* done, int /*status*/) {
      std::default_delete<uv_shutdown_t>()(done);
    };
    if (::uv_shutdown(request.get(), output(), on_done) == 0) static_cast<void>(request.release());
  }

  u64 bytes_in() const override { return bytes_in_; }
  u64 bytes_out() const override {
    return bytes_queued_ - ::uv_stream_get_write_queue_size(output());
  }

 private:
  struct Write {
    uv_write_t request;
    std::vector<SharedBytes> pieces;
    std::function<void()> written;
  };

  Handle<uv_any_handle> adopt(Loop& loop, Descriptor socket) {
    const bool is_tcp = ::uv_guess_handle(socket.get()) == UV_TCP;
    Handle<uv_any_handle> handle(loop, this, [is_tcp](uv_loop_t* on, uv_any_handle* any) {
      return is_tcp ? ::uv_tcp_init(on, &any->tcp) : ::uv_pipe_init(on, &any->pipe, 0);
    });
    if (is_tcp) {
      set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
      // Limit unsent data in the kernel: it delays PINGs and hides the link's speed.
      set_option(socket.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, limits::kPartBytes);
    }
    check(is_tcp ? ::uv_tcp_open(&handle.get()->tcp, socket.get())
                 : ::uv_pipe_open(&handle.get()->pipe, socket.get()),
          "opening a connection");
    socket.release();
    return handle;
  }

  uv_stream_t* input() const { return input_.as<uv_stream_t>(); }
  uv_stream_t* output() const { return output_ ? output_->as<uv_stream_t>() : input(); }

  void end(int status) {
    if (std::exchange(has_ended_, true)) return;
    pause();
    receiver_->ended({Ending::Kind::closed, status == UV_EOF
                                                ? "closed by the other end"
                                                : std::generic_category().message(-status)});
  }

  Handle<uv_any_handle> input_;
  std::optional<Handle<uv_any_handle>> output_;
  Receiver* receiver_ = nullptr;
  bool has_ended_ = false;
  u64 bytes_in_ = 0;
  u64 bytes_queued_ = 0;
};

}  // namespace

std::unique_ptr<Stream> make_socket_stream(Loop& loop, Descriptor socket) {
  return std::make_unique<SocketStream>(loop, std::move(socket), Descriptor());
}

// Pipes only: libuv cannot poll a regular file, and a TCP peer would bypass the allow list.
std::unique_ptr<Stream> make_standard_stream(Loop& loop) {
  const auto copy_of = [](int fd) {
    if (::uv_guess_handle(fd) != UV_NAMED_PIPE)
      throw UsageError("--stdio", "it speaks to a client through pipes; use --remote ssh://HOST");
    grow_pipe_buffer(fd);
    Descriptor copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
    if (!copy) throw SystemError("--stdio", errno);
    return copy;
  };
  return std::make_unique<SocketStream>(loop, copy_of(STDIN_FILENO), copy_of(STDOUT_FILENO));
}

void Watch::start(int events) {
  const auto on_ready = [](uv_poll_t* handle, int status, int /*events*/) {
    Loop::call<Watch>(handle, [&](Watch& watch) {
      // libuv stops watching at an error, but that is for the owner to decide.
      if (status < 0) watch.start(watch.events_);
      watch.action_();
    });
  };
  events_ = events;
  check(::uv_poll_start(handle_.get(), events, on_ready), "watching a socket");
}

}  // namespace dragon::net
