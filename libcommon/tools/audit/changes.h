// The differences between the tree and the ledger that the listing has found so far. They are kept
// in the database, since a listing may take several runs. Belongs to the database's thread.
#pragma once

#include "tools/audit/damage.h"
#include "tools/audit/ledger.h"

namespace dragon::audit {

struct Change {
  // The numeric values are stored in the database, and must not change.
  enum class Kind : u8 {
    present,  // A file that is new, or not as it was last listed.
    gone,     // A recorded file that the listing did not find.
    hidden,   // A recorded file that lies in an unreadable directory, or cannot be examined.
    failure,  // Any other path that cannot be examined or listed.
  };

  std::string path;
  Kind kind = Kind::present;
  // These three are for a file that is present.
  FileStat seen{};
  i64 listed_stamp = 0;
  std::string handle{};
  // For `hidden` and `failure`, the cause. For a file that has been renamed, its old path.
  std::string detail{};
};

class Changes {
 public:
  explicit Changes(Database& database) : database_(database) {}

  void put(const Change& change);
  std::optional<Change> find(const std::string& path);
  void erase(const std::string& path);
  void clear();
  // In byte order. `visit` may change or erase the one that it is given.
  void for_each(const std::function<void(const Change&)>& visit);

 private:
  Change change_in(const Database::Rows& row) const;

  Database& database_;
};

}  // namespace dragon::audit
