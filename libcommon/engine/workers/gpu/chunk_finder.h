// Finds content-defined chunks in bytes that are on a GPU.
#pragma once

#include "engine/workers/gpu/device_buffer.h"

namespace dragon::gpu {

// Reports each search's chunks in order, though those of different searches may be interleaved.
void find_chunks(DeviceBuffer& buffer, u32 average, std::span<const DeviceBuffer::Search> searches,
                 const DeviceBuffer::OnChunk& on_chunk);

}  // namespace dragon::gpu
