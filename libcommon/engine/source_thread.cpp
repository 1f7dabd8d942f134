#include "engine/source_thread.h"

#include "base/error.h"
#include "base/host.h"
#include "base/thread.h"

namespace dragon {

SourceThread::SourceThread(const Run& run, const Storage& storage, DeviceJobs& jobs)
    : run_(run),
      root_(storage.root()),
      jobs_(jobs),
      is_foreign_(!storage.settings().relocated &&
                  !is_this_machine(run.source.header().host, run.source.header().machine_id)),
      thread_(start_thread([this] { read_source(); })) {}

SourceThread::~SourceThread() {
  if (!thread_.joinable()) return;
  jobs_.cancel_input();
  run_.source.cancel();
}

SourceThread::Summary SourceThread::finish() {
  thread_.join();
  if (error_) std::rethrow_exception(error_);
  if (retried_ != Rest::none)
    throw StreamError("standard input", "the stream lacks a file that it promised to send again");
  return summary_;
}

void SourceThread::read_source() {
  name_this_thread("source");
  try {
    while (jobs_.wait_for_room(read_ahead())) {
      std::optional<WorkBlock> block = run_.source.next();
      if (!block) break;
      for (Entry& entry : block->entries) std::visit([&](auto& kind) { add(kind); }, entry);
      block.reset();  // Otherwise this reference keeps its buffer counted as in use.
      jobs_.flush();
    }
  } catch (...) {
    error_ = std::current_exception();
  }
  jobs_.close();
}

// The source is read ahead only if that can help, since the earlier a file is listed, the likelier
// it is to have changed or vanished when it is read.
ReadAhead SourceThread::read_ahead() const {
  return run_.wants_total                 ? ReadAhead::always
         : run_.source.is_on_one_device() ? ReadAhead::never
                                          : ReadAhead::on_slow_storage;
}

void SourceThread::add(Extent& extent) {
  const bool is_inline = extent.inline_data.has_value();
  if (!is_inline && is_foreign_) {
    throw StreamError("standard input",
                      "the stream refers to files on " + run_.source.header().host +
                          "; make it with --inline, or say with -C where they are here");
  }
  if (extent.offset == 0) {
    const bool is_wanted =
        retried_ == Rest::none ? !is_skipped(*extent.file) : retried_ == Rest::submitted;
    if (is_wanted) begin(std::move(extent.file), is_inline);
    retried_ = Rest::none;
    // A file by reference is planned whole from its first extent, so the others add nothing.
    rest_ = is_wanted && is_inline ? Rest::submitted : Rest::ignored;
  }
  if (rest_ == Rest::submitted) jobs_.add(input::Data{std::move(*extent.inline_data), extent.last});
  if (extent.last) rest_ = Rest::none;
}

void SourceThread::add(Failure& failure) {
  if (rest_ == Rest::none) {
    // The file failed before any of it was sent, and so it is not tried again.
    failure.tried_again = false;
    rest_ = retried_ == Rest::ignored ? Rest::ignored : Rest::submitted;
    if (rest_ == Rest::submitted)
      begin(std::make_shared<const File>(File{.path = std::move(failure.path)}), true);
  }
  if (rest_ == Rest::submitted)
    jobs_.add(input::Abort{std::move(failure.error), failure.tried_again});
  retried_ = failure.tried_again ? rest_ : Rest::none;
  rest_ = Rest::none;
}

// A retry goes to the job that had the first attempt, which was inline.
void SourceThread::begin(FilePtr file, bool is_inline) {
  const bool is_retry = retried_ != Rest::none;
  if (!is_retry) ++summary_.files;
  if (!is_retry) recipe_ = run_.next_recipe ? run_.next_recipe() : run_.recipe;
  const u64 position = summary_.files - 1;
  if (!is_inline && !is_retry) return jobs_.submit({std::move(file), recipe_, position});
  jobs_.add(input::Begin{{std::move(file), nullptr, recipe_, position},
                         is_inline ? ReadMode::from_source : ReadMode::blocking});
}

bool SourceThread::is_skipped(const File& file) {
  if (!run_.skip || is_foreign_ || !run_.skip(file, root_)) return false;
  if (file.operand_bytes == file.path.size() && file.identity.size != 0)
    summary_.skipped_operand = file.path;
  return true;
}

}  // namespace dragon
