#include "io/spool.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace dragon {

bool Spool::append(std::span<const u8> bytes) {
  if (failure_) return false;
  if (newest_.size() + bytes.size() > limits::kSpoolMemoryBytes) {
    try {
      file_.append(as_bytes(newest_));
    } catch (const SystemError&) {
      failure_ = std::current_exception();
      return false;
    }
    newest_.clear();
  }
  newest_ += as_text(bytes);
  return true;
}

void Spool::read(u64 offset, std::span<u8> bytes) const {
  if (offset + bytes.size() > size()) std::rethrow_exception(failure_);
  const size_t in_file = std::min<u64>(bytes.size(), file_.size() - std::min(offset, file_.size()));
  if (in_file != 0) file_.read(offset, bytes.first(in_file));
  if (in_file != bytes.size()) {
    std::copy_n(&newest_[offset + in_file - file_.size()], bytes.size() - in_file,
                bytes.subspan(in_file).begin());
  }
}

}  // namespace dragon
