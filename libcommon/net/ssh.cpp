#include "net/ssh.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"

namespace dragon::net {
namespace {

// How long ssh has to end by itself, and then again after SIGTERM.
constexpr std::chrono::milliseconds kChildExitTimeout{200};
// This much of the end of ssh's standard error is kept, to explain a failure.
constexpr size_t kSshErrorBytesMax = 400;

// ssh joins its arguments, and hands them to a shell on the other machine.
std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

// DRAGON_SSH is a shell command, as GIT_SSH_COMMAND is. The rest are its arguments, passed as "$@".
std::vector<std::string> command_for(const Address& address,
                                     const std::vector<std::string>& exports) {
  std::vector<std::string> command{
      "/bin/sh", "-c", "exec " + environment_variable("DRAGON_SSH").value_or("ssh") + " \"$@\"",
      "sh"};
  if (address.port != 0) command.insert(command.end(), {"-p", std::to_string(address.port)});
  command.insert(
      command.end(),
      {address.user + (address.user.empty() ? "" : "@") + address.place,
       address.program.empty() ? "dragon-serve" : shell_word(address.program), "--stdio"});
  for (const std::string& directory : exports)
    command.insert(command.end(), {"--export", shell_word(directory + "/")});
  return command;
}

// This end, and the child's.
std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw SystemError("starting ssh", errno);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// uv_spawn() would fork, which copies the page tables of every buffer, and would take SIGCHLD over.
pid_t spawn(std::vector<std::string> command, const Descriptor& data, const Descriptor& errors) {
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();

  posix_spawn_file_actions_t streams;
  ::posix_spawn_file_actions_init(&streams);
  ::posix_spawn_file_actions_adddup2(&streams, data.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&streams, data.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&streams, errors.get(), STDERR_FILENO);
  // A loop's thread blocks SIGPIPE, and the child would inherit that.
  posix_spawnattr_t attributes;
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  pid_t process = 0;
  const int error =
      ::posix_spawn(&process, arguments[0], &streams, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&streams);
  if (error != 0) throw SystemError("starting ssh", error);
  return process;
}

}  // namespace

Ssh::Ssh(Loop& loop, const Address& address, const std::vector<std::string>& exports) {
  Descriptor child_data;
  Descriptor child_errors;
  std::tie(socket_, child_data) = socket_pair();
  std::tie(errors_, child_errors) = socket_pair();
  watch_.emplace(loop, errors_.get(), [this] { read_stderr(); }).start(UV_READABLE);
  process_ = spawn(command_for(address, exports), child_data, child_errors);
}

// SIGTERM comes first, so that ssh can restore the terminal if it was asking for a password.
Ssh::~Ssh() {
  if (process_ != 0) ::kill(process_, SIGTERM);
  if (has_ended_within(kChildExitTimeout)) return;
  ::kill(process_, SIGKILL);
  ::waitpid(process_, nullptr, 0);
}

std::string Ssh::error_output() {
  has_ended_within(kChildExitTimeout);
  read_stderr();
  std::string line;
  for (const char c : stderr_tail_.substr(0, stderr_tail_.find_last_not_of("\r\n") + 1))
    if (c != '\r') line += c == '\n' ? ' ' : c;
  return line;
}

bool Ssh::has_ended_within(Clock::duration time) {
  for (const auto end = Clock::now() + time; process_ != 0 && Clock::now() < end;) {
    if (::waitpid(process_, nullptr, WNOHANG) != 0) {
      process_ = 0;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  return process_ == 0;
}

void Ssh::read_stderr() {
  std::array<char, 16 * kKiB> more{};
  const ssize_t got = ::recv(errors_.get(), more.data(), more.size(), MSG_DONTWAIT);
  if (got == 0 || (got < 0 && errno != EAGAIN)) watch_->stop();
  if (got > 0) stderr_tail_.append(more.data(), static_cast<size_t>(got));
  stderr_tail_.erase(0, stderr_tail_.size() - std::min(stderr_tail_.size(), kSshErrorBytesMax));
}

}  // namespace dragon::net
