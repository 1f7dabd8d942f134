// Equal stat results before and after reading do not prove that the file was unchanged, for two
// reasons. A write(2) sets the file's times first and copies its data afterwards, so one that began
// before the first stat may still be going on. And the times come from a clock that moves in ticks,
// so a second write within the same tick leaves them as they are. Any thread may call these.
#pragma once

#include "base/descriptor.h"
#include "model/file.h"

namespace dragon {

// The kernel's coarse clock, from which files get their times. It is behind by up to a tick, and by
// several on a virtual machine whose host is busy.
Timestamp file_clock_now();
// The length of the interval in which two changes could both get this timestamp.
std::chrono::nanoseconds timestamp_resolution(const Timestamp& changed);
// How long from now a further change could still get the same change time. Zero if that is over.
std::chrono::nanoseconds time_until_next_tick(const Timestamp& changed);

// To be called on a regular file between the stat that gave `identity` and the first read. Once it
// returns, earlier writes have ended and later ones will show in the change time. It waits some
// milliseconds for a file that has just been written, or about 2 s if times are whole seconds.
void wait_for_writes(const Descriptor& file, const FileIdentity& identity);

}  // namespace dragon
