#include "net/ssh.h"

#include <array>
#include <cerrno>

#include "base/text.h"

namespace dragon::net {
namespace {

// This much of the end of ssh's standard error is kept, to explain a failure.
constexpr size_t kSshErrorBytesMax = 400;

std::vector<std::string> server_command(const Address& address,
                                        const std::vector<std::string>& exports) {
  std::vector<std::string> words{
      address.program.empty() ? "dragon-serve" : shell_word(address.program), "--stdio"};
  for (const std::string& directory : exports)
    words.insert(words.end(), {"--export", shell_word(directory + "/")});
  return words;
}

}  // namespace

Ssh::Ssh(Loop& loop, const Address& address, const std::vector<std::string>& exports)
    : command_(address, server_command(address, exports)), errors_(command_.take_errors()) {
  watch_.emplace(loop, errors_.get(), [this] { read_stderr(); }).start(UV_READABLE);
}

std::string Ssh::error_output() {
  command_.exit_status();  // Until it has ended, it may write more.
  read_stderr();
  std::string line;
  for (const char c : stderr_tail_.substr(0, stderr_tail_.find_last_not_of("\r\n") + 1))
    if (c != '\r') line += c == '\n' ? ' ' : c;
  return line;
}

void Ssh::read_stderr() {
  std::array<char, 16 * kKiB> more{};
  const ssize_t got = ::recv(errors_.get(), more.data(), more.size(), MSG_DONTWAIT);
  if (got == 0 || (got < 0 && errno != EAGAIN)) watch_->stop();
  if (got > 0) stderr_tail_.append(more.data(), static_cast<size_t>(got));
  stderr_tail_.erase(0, stderr_tail_.size() - std::min(stderr_tail_.size(), kSshErrorBytesMax));
}

}  // namespace dragon::net
