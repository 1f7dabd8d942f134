// Statuses that have been found and wait to be reported, as a string that a FileResult can carry.
#pragma once

#include "base/text.h"
#include "protocol/codec.h"
#include "tools/audit/settings.h"

namespace dragon::audit {

class PendingStatuses {
 public:
  void add(FileStatus status, const std::string& path, const std::string& detail) {
    out_.put(static_cast<u8>(status));
    out_.put_text(path);
    out_.put_text(detail);
  }
  std::string take() { return std::string(as_text(std::exchange(out_, {}).bytes())); }

 private:
  protocol::Writer out_;
};

// `statuses` is from PendingStatuses::take().
inline void report(const std::string& statuses, const AuditEvents& events) {
  for (protocol::Reader in(as_bytes(statuses)); in.bytes_left() != 0;) {
    const auto status = static_cast<FileStatus>(in.get<u8>());
    const std::string path = in.get_text();
    events.on_file_status(status, path, in.get_text());
  }
}

}  // namespace dragon::audit
