#include "base/random.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>

#include "base/error.h"

namespace dragon {

u64 random_number() {
  u64 number = 0;
  if (::getentropy(&number, sizeof number) != 0) throw SystemError("getting random bytes", errno);
  return number;
}

std::vector<u8> random_bytes(size_t count) {
  std::vector<u64> words(divide_up(count, sizeof(u64)));
  std::ranges::generate(words, std::mt19937_64(random_number()));
  std::vector<u8> bytes(count);
  std::memcpy(bytes.data(), words.data(), count);
  return bytes;
}

}  // namespace dragon
