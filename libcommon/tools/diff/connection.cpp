#include "tools/diff/connection.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "base/thread.h"
#include "net/remote_command.h"
#include "tools/diff/channel.h"

namespace dragon::diff {
namespace {

class ThreadConnection final : public Connection {
 public:
  explicit ThreadConnection(SideResources resources) {
    std::tie(socket_, server_socket_) = socket_pair("starting a side");
    server_ = start_async([this, resources = std::move(resources)] {
      std::string failure = "it broke off";
      try {
        serve_side(server_socket_.get(), server_socket_.get(),
                   [&](const Request& /*request*/) { return resources; });
      } catch (const std::exception& error) {
        failure = error.what();
      }
      ::shutdown(server_socket_.get(), SHUT_RDWR);
      return failure;
    });
  }
  ThreadConnection(const ThreadConnection&) = delete;
  ThreadConnection& operator=(const ThreadConnection&) = delete;
  ~ThreadConnection() override { ::shutdown(socket_.get(), SHUT_RDWR); }

  int socket() const override { return socket_.get(); }
  std::string explain_end(bool /*has_greeted*/) override { return server_.get(); }

 private:
  Descriptor socket_;
  Descriptor server_socket_;
  std::future<std::string> server_;  // The text of its error.
};

class SshConnection final : public Connection {
 public:
  SshConnection(const net::Address& host, const std::string& program, Log& log)
      : program_(program),
        command_(host, {program, "--server"}),
        socket_(command_.take_socket()),
        errors_(command_.take_errors()),
        relay_(start_thread([this, &log, name = host.place] { relay_errors(name, log); })) {}
  SshConnection(const SshConnection&) = delete;
  SshConnection& operator=(const SshConnection&) = delete;

  // The server ends when its input does, and ssh after it.
  ~SshConnection() override {
    ::shutdown(socket_.get(), SHUT_RDWR);
    finish();
  }

  int socket() const override { return socket_.get(); }

  std::string explain_end(bool has_greeted) override {
    constexpr int kCannotRun = 126;
    constexpr int kNotFound = 127;
    constexpr int kSshFailed = 255;
    const std::optional<int> status = finish();
    const std::string how = status ? fmt::format(" with status {}", *status) : "";
    if (has_greeted) return "it broke off" + how;
    if (status == kSshFailed) return "ssh could not connect or log in";
    return fmt::format(
        "{} {} there; install DRAGON, or give the command with --remote-program", program_,
        status == kNotFound    ? "was not found"
        : status == kCannotRun ? "cannot be run"
                               : "ended" + how + " without answering, and may be missing");
  }

 private:
  void relay_errors(const std::string& name, Log& log) try {
    MessageReader in(errors_.get());
    while (std::optional<std::string> line = in.next_line()) {
      if (line->ends_with('\r')) line->pop_back();
      if (!line->empty()) log.message(name, *line);
    }
  } catch (const std::exception& error) {
    log.message(name, error.what());
  }

  // Logs the last messages. A ControlPersist master may keep their socket open for hours.
  std::optional<int> finish() {
    const std::optional<int> status = command_.exit_status();
    ::shutdown(errors_.get(), SHUT_RD);
    if (relay_.joinable()) relay_.join();
    return status;
  }

  std::string program_;
  net::RemoteCommand command_;
  Descriptor socket_;
  Descriptor errors_;
  std::jthread relay_;
};

}  // namespace

std::unique_ptr<Connection> serve_on_thread(SideResources resources) {
  return std::make_unique<ThreadConnection>(std::move(resources));
}

std::unique_ptr<Connection> serve_through_ssh(const net::Address& host, const std::string& program,
                                              Log& log) {
  return std::make_unique<SshConnection>(host, program, log);
}

}  // namespace dragon::diff
