// A clock that stands still while any thread of the process is running, and then jumps to the time
// of the first thread that sleeps on it. Real work thus takes no time, whatever the machine and its
// load. In a program that is linked with it, std::chrono::steady_clock is this clock.
//
// Only sleep_until() follows it. Other timed waits, as on a condition variable, never time out.
#pragma once

#include <chrono>

namespace stand_in::virtual_clock {

// Call it before the process starts any thread.
void start();
void sleep_until(std::chrono::steady_clock::time_point time);

}  // namespace stand_in::virtual_clock
