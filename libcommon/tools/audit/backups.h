// The copies of one file under the directories of --repair-from. Belongs to one thread.
#pragma once

#include <list>

#include "base/buffer.h"
#include "tools/audit/direct_file.h"

namespace dragon::audit {

class Backups {
 public:
  // Each prefix ends in a slash. Nothing is opened until it is needed.
  Backups(Storage& storage, const std::vector<std::string>& prefixes, std::string path);

  // `bytes` holds that range of `damaged`, and gets the right content. It asks as few backups as it
  // can. If they do not have that between them, it throws Refusal with the reason for each.
  void mend_range(const DirectFile& damaged, ByteRange range, std::string_view checksum,
                  std::span<u8> bytes);

  // Those that have been read from, as text.
  std::string sources() const;

 private:
  struct Backup {
    std::string prefix;
    std::optional<DirectFile> file{};
    Buffer buffer{};
    std::string flaw{};  // Why it does not have the current range, as far as is known.
    bool was_used = false;
  };

  // Where the backup has nothing to offer, the result has the file's own `bytes`. It is empty if
  // the backup is of no use at all.
  std::span<const u8> read(Backup& backup, const DirectFile& damaged, ByteRange range,
                           std::span<const u8> bytes);

  Storage& storage_;
  std::string path_;
  std::list<Backup> backups_;
};

// Why a backup's file could not be opened or read.
std::string flaw_for(const InputError& error);

}  // namespace dragon::audit
