// An SQLite file, always inside a transaction: whatever has not been committed is undone, however
// the process ends. One process at a time may write it, and any number may read it meanwhile.
// Failures throw Error. Belongs to one thread.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/checksum.h"
#include "io/database_lock.h"
#include "io/paths.h"

struct sqlite3;
struct sqlite3_stmt;

namespace dragon {

class Database {
 public:
  // The values are SQLite's application ids.
  enum class Kind : u32 {
    resume = 0x44524752,
    audit = 0x44524741,
    diff_state = 0x44524744,
    dedup_state = 0x44524753,
  };
  enum class Access {
    read,     // Sees what was committed when the file was opened, and writes nothing, anywhere.
    dry_run,  // As `write`, but commit() does nothing.
    write,
    create,
  };

  struct Schema {
    Kind kind;
    i64 version;
    std::string tables;  // The SQL that makes them.
  };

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
    int columns() const;
    i64 number(int column) const;
    u64 count(int column) const { return static_cast<u64>(number(column)); }
    std::string bytes(int column) const { return std::string(view(column)); }
    // Valid until next().
    std::string_view view(int column) const;
    // Verifies the checksum that put() added. The query must select all columns.
    bool is_intact() const;

   private:
    void bind(int index, i64 number);
    void bind(int index, std::string_view bytes);

    Database& database_;
    sqlite3_stmt* statement_;
  };

  // Refuses a file of another kind or a newer version, and one that is damaged or has a writer
  // already. The caller must migrate an older version.
  Database(const std::string& path, const Schema& schema, Access access);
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
    joined_columns_.clear();
    (append_to(joined_columns_, values), ...);
    run(sql, values..., checksum(as_bytes(joined_columns_)));
  }

  // Runs `work`, and undoes its changes if it returns false or throws. It must not commit.
  bool try_changes(const std::function<bool()>& work);

  // For statements that run once, and have no values.
  void execute(const std::string& sql);

  // By the last statement.
  int rows_changed() const;
  const std::string& path() const { return path_; }
  i64 version() { return number_from("PRAGMA user_version"); }
  // For a reader: whether another process is the writer at this moment.
  bool has_writer() const { return lock_.value().has_writer(); }

  // No Rows may be open during these two.
  void commit();
  // Commits, and checkpoints the write-ahead log. Closing does that too, but hides a failure.
  void checkpoint();
  // Closes it, and removes the file.
  void remove();

  // Whether `file` is the database or its -wal, -shm or -journal file.
  bool is(const File& file, const Root& root) const;

 private:
  static void append_to(std::string& joined, i64 number);
  static void append_to(std::string& joined, std::string_view bytes);

  void connect_writer();
  void connect_reader();
  // Returns whether it is empty.
  bool check_header(const Schema& schema, bool may_be_empty);
  void check_structure();
  void truncate_log(Clock::duration patience);
  i64 number_from(const char* sql);
  sqlite3_stmt* prepare(const char* sql);
  void check(int status) const;
  void close();

  std::string path_;
  std::string real_path_;
  u64 inode_ = 0;
  std::optional<DatabaseLock> lock_;  // A temporary database has none.
  Access access_ = Access::write;
  int log_pages_ = 0;  // In the write-ahead log, as of the last commit.
  sqlite3* connection_ = nullptr;
  std::map<const char*, sqlite3_stmt*> statements_;
  std::string joined_columns_;  // What a checksum is made of. It is kept to reuse its memory.
};

}  // namespace dragon
