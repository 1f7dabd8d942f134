// Encodes and decodes a task's results and its spans' hash states. A span determines the shape of
// its result, so any other shape throws Malformed before the assembler can see it.
#pragma once

#include "model/task.h"
#include "protocol/codec.h"

namespace dragon::protocol {

void put_state(Writer& out, const Partial& state);
// The state of a serial digest spec after `bytes` bytes of a piece.
Partial get_state(Reader& in, const DigestSpec& spec, u64 bytes);

// The most that put_results() can write for the task.
u64 result_bytes_max(const Task& task);

// An input error is sent without its cause, which could reveal to a peer which files exist.
void put_results(Writer& out, const Recipe& recipe, const TaskResult& result);
std::vector<SpanResult> get_results(Reader& in, const Task& task);

}  // namespace dragon::protocol
