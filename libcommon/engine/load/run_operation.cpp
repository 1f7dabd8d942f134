#include "engine/load/run_operation.h"

#include "base/machine.h"
#include "io/extents.h"
#include "io/open_file.h"

namespace dragon {
namespace {

// On a fast disk, copying through the page cache costs more than hashing. Elsewhere reads stay
// buffered, since on FUSE and block devices a signal cannot end a direct read that hangs.
bool gains_from_direct_reads(const LoadRequest& request, const OperationContext& context) {
  const DeviceInfo& device = context.device.info();
  return !context.settings.is_direct && device.is_local && device.kind != DeviceKind::rotational &&
         device.kind != DeviceKind::memory && request.range.end - request.range.begin >= 1 * kMiB;
}

void read_block(const operation::Read& read, std::shared_ptr<OpenFile>& file, std::span<u8> buffer,
                const OperationContext& context, OperationResult& result) {
  const LoadRequest& request = read.load->request;
  result.opened_file = !file;
  if (!file) {
    file = std::make_shared<OpenFile>(*request.file, context.opener, context.settings,
                                      context.device.info(), request.reads_holes);
    if (gains_from_direct_reads(request, context)) file->bypass_cache_if_cold(request.range);
  }
  try {
    if (read.range) {
      result.bytes.bytes = buffer.first(read.range->end - read.range->begin);
      result.data_bytes = file->read(read.range->begin, result.bytes.bytes.size(), buffer);
    }
  } catch (InputError& error) {
    if (error.ranges.empty()) throw;
    result.error = std::move(error);
    result.has_failed_too_often = file->has_failed_too_often();
  }
  if (read.verifies) file->verify();
  if (result.opened_file && !read.is_last) result.file = file;
}

// A file that cannot be opened gets its error when it is read.
u64 position_of(const LoadRequest& request, const OperationContext& context) try {
  if (context.settings.has_untrusted_paths) context.opener.examine_again(*request.file);
  return disk_position_of(context.opener.open(*request.file), request.range.begin).value_or(0);
} catch (const InputError&) {
  return 0;
}

const std::string& path_of(const Operation& operation) {
  if (const auto* read = std::get_if<operation::Read>(&operation))
    return read->load->request.file->path;
  if (const auto* close = std::get_if<operation::Close>(&operation))
    return close->load->request.file->path;
  return std::get<operation::Examine>(operation).file->path;
}

}  // namespace

OperationResult run_operation(const Operation& operation, std::shared_ptr<OpenFile> file,
                              std::span<u8> buffer, const OperationContext& context) {
  OperationResult result;
  Device& device = context.device;
  if (const auto* locate = std::get_if<operation::Locate>(&operation)) {
    for (const LoadPtr& load : locate->loads) {
      const WatchedCall call(load->request.file->path, &device, &context.on_timeout);
      const Device::ReadSlot slot(device);
      result.disk_positions.push_back(position_of(load->request, context));
    }
    return result;
  }

  const auto* const read = std::get_if<operation::Read>(&operation);
  // Holes do not count toward --rate, so a sparse file waits after its read and not before.
  const bool is_sparse = read != nullptr && read->load->request.file->may_have_holes;
  if (read != nullptr && read->range && !is_sparse &&
      !device.throttle(read->range->size(), read->load->is_stopping))
    return {.was_skipped = true};
  const bool may_be_cached =
      read != nullptr && read->range && device.info().is_local && !context.settings.is_direct;
  const i64 blocks_read = may_be_cached ? ThreadUsage::now().blocks_read : 0;
  const Clock::time_point start = Clock::now();
  std::optional<WatchedCall> call(std::in_place, path_of(operation), &device, &context.on_timeout);
  std::optional<Device::ReadSlot> slot(std::in_place, device);
  try {
    if (read != nullptr) read_block(*read, file, buffer, context, result);
    if (const auto* examine = std::get_if<operation::Examine>(&operation))
      result.examined = std::make_shared<const File>(context.opener.examine_again(*examine->file));
  } catch (InputError& error) {
    result = {.error = std::move(error)};
  }
  file.reset();
  slot.reset();
  call.reset();
  result.latency = Clock::now() - start;
  result.was_cached =
      may_be_cached && ThreadUsage::now().blocks_read == blocks_read && !result.error;
  if (is_sparse) device.throttle(result.data_bytes, read->load->is_stopping);
  return result;
}

}  // namespace dragon
