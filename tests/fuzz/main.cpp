// DRAGON_FUZZ=TARGET fuzzer [LIBFUZZER-OPTION...] CORPUS, in an empty directory.
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "base/error.h"
#include "base/machine.h"
#include "base/text.h"
#include "fuzz/fuzz.h"

namespace dragon::fuzz {
namespace {

struct Target {
  void (*run)(Input input);
  std::vector<Bytes> (*seeds)() = [] { return std::vector<Bytes>(); };
};

const Target& chosen_target() {
  static const Target target =
      std::map<std::string, Target>{
          {"server", {server, server_seeds}},
          {"client", {client, client_seeds}},
          {"discovery", {discovery, discovery_seeds}},
          {"exchange", {exchange, exchange_seeds}},
          {"ucx", {ucx, ucx_seeds}},
          {"stream", {stream}},
          {"manifest", {manifest}},
          {"listing", {listing}},
          {"index", {saved_index}},
          {"config", {config}},
          {"values", {values}},
          {"acl", {acl}},
          {"database", {database}},
      }
          .at(environment_variable("DRAGON_FUZZ").value_or(""));
  return target;
}

}  // namespace

void insist(bool condition, const char* claim) {
  if (!condition) throw std::logic_error(std::string("it is not so that ") + claim);
}

std::string put_on_standard_input(Input input) {
  const Descriptor file(::memfd_create("input", 0));
  insist(write_all(file.get(), input) == 0 && ::lseek(file.get(), 0, SEEK_SET) == 0 &&
             ::dup2(file.get(), STDIN_FILENO) == STDIN_FILENO,
         "the input can be stored");
  return "/proc/self/fd/0";
}

}  // namespace dragon::fuzz

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!is_directory(corpus)) return 0;
  int count = 0;
  for (const dragon::fuzz::Bytes& seed : dragon::fuzz::chosen_target().seeds())
    std::ofstream(corpus / fmt::format("seed-{}", count++)) << dragon::as_text(seed);
  return 0;
}

// Only dragon::Error is acceptable: any other exception would give the user a cryptic message.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  try {
    dragon::fuzz::chosen_target().run({bytes, size});
  } catch (const dragon::Error& error) {
    dragon::fuzz::insist(!error.cause().empty(), "an error has a cause");
  }
  return 0;
}
