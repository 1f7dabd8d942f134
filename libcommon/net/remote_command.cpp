#include "net/remote_command.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "base/machine.h"

namespace dragon::net {
namespace {

// How long ssh has to end by itself, and then again after SIGTERM.
constexpr std::chrono::milliseconds kChildExitTimeout{200};
// These override an ssh configuration that is meant for logins. A terminal would alter the bytes,
// and ssh refuses a command if RemoteCommand is set too.
constexpr const char* kDefaultSsh = "ssh -T -o RemoteCommand=none";

// DRAGON_SSH is a shell command, as GIT_SSH_COMMAND is. The rest are its arguments, passed as "$@".
std::vector<std::string> ssh_command(const Address& address,
                                     const std::vector<std::string>& words) {
  std::vector<std::string> command{
      "/bin/sh", "-c",
      "exec " + environment_variable("DRAGON_SSH").value_or(kDefaultSsh) + " \"$@\"", "sh"};
  if (address.port != 0) command.insert(command.end(), {"-p", std::to_string(address.port)});
  command.push_back(address.user + (address.user.empty() ? "" : "@") + address.place);
  command.insert(command.end(), words.begin(), words.end());
  return command;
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

RemoteCommand::RemoteCommand(const Address& address, const std::vector<std::string>& words) {
  Descriptor child_data;
  Descriptor child_errors;
  std::tie(socket_, child_data) = socket_pair("starting ssh");
  std::tie(errors_, child_errors) = socket_pair("starting ssh");
  process_ = spawn(ssh_command(address, words), child_data, child_errors);
}

// SIGTERM comes first, so that ssh can restore the terminal if it was asking for a password.
RemoteCommand::~RemoteCommand() {
  if (!exit_status_) ::kill(process_, SIGTERM);
  if (exit_status()) return;
  ::kill(process_, SIGKILL);
  ::waitpid(process_, nullptr, 0);
}

std::optional<int> RemoteCommand::exit_status() {
  constexpr int kSignalBase = 128;
  for (const auto end = Clock::now() + kChildExitTimeout; !exit_status_ && Clock::now() < end;) {
    if (int status = 0; ::waitpid(process_, &status, WNOHANG) != 0) {
      exit_status_ = WIFSIGNALED(status) ? kSignalBase + WTERMSIG(status) : WEXITSTATUS(status);
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  return exit_status_;
}

}  // namespace dragon::net
