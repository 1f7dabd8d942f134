// An SQLite file that this process alone has open, always inside a transaction: whatever has not
// been committed is undone, however the process ends. Failures throw Error. Belongs to one thread.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/paths.h"

struct sqlite3;
struct sqlite3_stmt;

namespace dragon {

class Database {
 public:
  // The values are SQLite's application ids.
  enum class Kind : u32 { resume = 0x44524752, audit = 0x44524741, diff_state = 0x44524744 };

  // The rows of one use of a statement. Strings are kept as blobs, since paths are bytes.
  class Rows {
   public:
    Rows(Database& database, sqlite3_stmt* statement)
        : database_(database), statement_(statement) {}
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;
    template <class... Values>
    Rows(Database& database, const char* sql, const Values&... values)
        : Rows(database, database.prepare(sql)) {
      [[maybe_unused]] int index = 0;
      (bind(++index, values), ...);
    }
    ~Rows();

    bool next();
    i64 number(int column) const;
    std::string bytes(int column) const;
    // Verifies the checksum that put() added. The query must select all columns.
    bool is_intact() const;

   private:
    void bind(int index, i64 number);
    void bind(int index, std::string_view bytes);

    Database& database_;
    sqlite3_stmt* statement_;
  };

  // Makes the file if `may_create`, and the tables if it is empty. Refuses one of another kind or a
  // newer version, and one that is damaged or in use.
  Database(const std::string& path, Kind kind, const std::string& schema, bool may_create);
  // A temporary database, which spills to $TMPDIR and is deleted with this object.
  explicit Database(const std::string& schema);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // `sql` is a literal: it is prepared once.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    return Rows(*this, sql, values...);
  }
  template <class... Values>
  void run(const char* sql, const Values&... values) {
    query(sql, values...).next();
  }

  // SQLite does not notice a flipped bit in a value, so this binds a checksum as the last value.
  template <class... Values>
  void put(const char* sql, const Values&... values) {
    u32 sum = 0;
    ((sum = add_to(sum, values)), ...);
    run(sql, values..., sum);
  }

  // By the last statement.
  int rows_changed() const;

  void commit();
  // Commits, and checkpoints the write-ahead log. Closing does that too, but hides a failure.
  void checkpoint();
  // Closes it, and removes the file.
  void remove();

  // Whether `file` is the database or its -wal, -shm or -journal file.
  bool is(const File& file, const Root& root) const;

 private:
  static u32 add_to(u32 sum, i64 number);
  static u32 add_to(u32 sum, std::string_view bytes);

  void check_structure();
  sqlite3_stmt* prepare(const char* sql);
  void execute(const std::string& sql);
  void check(int status) const;
  void close();

  std::string path_;
  std::string real_path_;
  u64 inode_ = 0;
  sqlite3* connection_ = nullptr;
  std::map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace dragon
