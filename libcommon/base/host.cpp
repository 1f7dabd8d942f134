#include "base/host.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/short_digest.h"

namespace dragon {

std::string host_name() {
  utsname names{};
  return ::uname(&names) == 0 ? names.nodename : "";
}

// The file may be missing. A failed read throws, since it would give this machine a different id.
std::string machine_id() {
  const std::string path = "/etc/machine-id";
  std::array<u8, 64> content{};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = file ? ::read(file.get(), content.data(), content.size()) : 0;
  if (size < 0) throw SystemError(path, errno);
  const std::string text(content.begin(), content.begin() + size);
  const std::string secret = "DRAGON machine " + text.substr(0, text.find('\n'));
  return to_hex(as_bytes(blake3_of(secret).substr(0, 16)));
}

std::string boot_id() { return first_line_of("/proc/sys/kernel/random/boot_id").value_or(""); }

}  // namespace dragon
