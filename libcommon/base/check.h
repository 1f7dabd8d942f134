// CHECK(condition) guards an invariant whose violation could give a wrong digest or a false exit 0.
// It is on in every build, and aborts, since an exception might be caught and the work retried.
//
// It is for bugs alone: whatever a user, a file or a peer can cause gets a proper error. Include
// this from source files only, since the test framework has a CHECK of its own.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace dragon {

[[noreturn]] inline void fail_check(const char* file, int line, const char* condition) {
  static_cast<void>(std::fprintf(stderr, "DRAGON has a bug; discard its output. %s:%d: CHECK(%s)\n",
                                 file, line, condition));
  std::abort();
}

}  // namespace dragon

#define CHECK(condition) ((condition) ? void() : dragon::fail_check(__FILE__, __LINE__, #condition))
