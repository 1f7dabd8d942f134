// What the fuzz targets share. A target passes if it accepts the input or rejects it cleanly.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "engine/settings.h"

namespace dragon::fuzz {

using Bytes = std::vector<u8>;
using Input = std::span<const u8>;

void server(Input input);
void client(Input input);
void stream(Input input);
void discovery(Input input);
void exchange(Input input);
void ucx(Input input);
// Generated seeds. The other targets start from stored samples.
std::vector<Bytes> server_seeds();
std::vector<Bytes> client_seeds();
std::vector<Bytes> discovery_seeds();
std::vector<Bytes> exchange_seeds();
std::vector<Bytes> ucx_seeds();

void manifest(Input input);
void listing(Input input);
void saved_index(Input input);
void config(Input input);
void values(Input input);
void acl(Input input);
void database(Input input);

// Throws std::logic_error, which the fuzzer reports as a crash, if `condition` is false.
void insist(bool condition, const char* claim);

// Puts `input` in a memfd, makes that standard input, and returns a path to it.
std::string put_on_standard_input(Input input);

inline WorkerSettings one_thread() {
  return {.use = {WorkerKind::cpu},
          .threads = 1,
          .memory_bytes = limits::kMemoryBytesMin,
          .descriptors_max = 256};
}

// Passes `input` to `receiver` in pieces of varying length, as a socket would. `take` returns
// whether to go on.
template <class Receiver, class Take>
void feed(Input input, Receiver& receiver, Take take) {
  for (size_t piece = 1; !input.empty(); piece = piece * 7 % 4099) {
    const size_t count = std::min({input.size(), receiver.room().size(), piece});
    insist(count != 0, "there is always room");
    std::copy_n(input.begin(), count, receiver.room().begin());
    input = input.subspan(count);
    if (!take(receiver.received(count))) return;
  }
}

}  // namespace dragon::fuzz
