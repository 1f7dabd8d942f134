// A task's results as fields, and the states that go with its spans. What a span must yield follows
// from the span alone, so anything else throws Malformed before the assembler can see it.
#pragma once

#include "model/task.h"
#include "protocol/codec.h"

namespace dragon::protocol {

void put_state(Writer& out, const DigestSpec& spec, const Partial& state);
// The state of a serial measure after `bytes` bytes of a piece.
Partial get_state(Reader& in, const DigestSpec& spec, u64 bytes);

// The most that put_results() can write for the task.
u64 result_bytes_max(const Task& task);

// Of a fault, only the fact is sent: its cause could tell a peer what files there are.
void put_results(Writer& out, const Recipe& recipe, const TaskResult& result);
std::vector<SpanResult> get_results(Reader& in, const Task& task);

}  // namespace dragon::protocol
