#include "support/server_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "base/error.h"
#include "base/machine.h"

namespace dragon::test {

ServerProcess::ServerProcess() {
  std::vector<std::string> words{environment_variable("DRAGON_SERVE").value_or("dragon-serve"),
                                 "--unix", scratch_.path("socket")};
  if (environment_variable("DRAGON_TEST_UCX")) {
    transport_ = net::Transport::ucx;
    words.emplace_back("--transport=ucx");
  }
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const std::string log = scratch_.path("log");
  const Descriptor log_file(::open(log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  process_ = ::fork();
  if (process_ < 0) throw SystemError(words[0], errno);
  if (process_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // Even a test that crashes leaves no server behind.
    ::dup2(log_file.get(), STDERR_FILENO);
    ::execvp(arguments[0], arguments.data());
    ::_exit(127);
  }

  for (std::string text; text.find("Listening") == std::string::npos;
       std::getline(std::ifstream(log), text, '\0')) {
    if (::waitpid(process_, nullptr, WNOHANG) != 0)
      throw Error(words[0], "it did not start; " + text);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

ServerProcess::~ServerProcess() {
  ::kill(process_, SIGTERM);
  ::waitpid(process_, nullptr, 0);
}

}  // namespace dragon::test
