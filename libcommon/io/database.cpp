#include "io/database.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <bit>
#include <utility>

#include "base/checksum.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace dragon {
namespace {

constexpr i64 kSchemaVersion = 1;

}  // namespace

Database::Rows::~Rows() { ::sqlite3_reset(statement_); }

bool Database::Rows::next() {
  const int status = ::sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status);
  return status == SQLITE_ROW;
}

i64 Database::Rows::number(int column) const { return ::sqlite3_column_int64(statement_, column); }

std::string Database::Rows::bytes(int column) const {
  const auto* const start = static_cast<const char*>(::sqlite3_column_blob(statement_, column));
  if (start == nullptr && ::sqlite3_errcode(database_.connection_) == SQLITE_NOMEM)
    throw std::bad_alloc();
  return {start, start + ::sqlite3_column_bytes(statement_, column)};
}

bool Database::Rows::is_intact() const {
  const int last = ::sqlite3_column_count(statement_) - 1;
  u32 sum = 0;
  for (int column = 0; column < last; ++column) {
    const int type = ::sqlite3_column_type(statement_, column);
    if (type != SQLITE_INTEGER && type != SQLITE_BLOB) return false;
    sum = type == SQLITE_INTEGER ? add_to(sum, number(column)) : add_to(sum, bytes(column));
  }
  return sum == number(last);
}

void Database::Rows::bind(int index, i64 number) {
  database_.check(::sqlite3_bind_int64(statement_, index, number));
}

// A null pointer would be NULL, and not an empty blob.
void Database::Rows::bind(int index, std::string_view bytes) {
  database_.check(::sqlite3_bind_blob64(statement_, index, bytes.empty() ? "" : bytes.data(),
                                        bytes.size(), SQLITE_TRANSIENT));
}

// With an exclusive lock the write-ahead log needs no shared memory, so it works on NFS too.
Database::Database(const std::string& path, Kind kind, const std::string& schema, bool may_create)
    : path_(path) {
  try {
    // The prefix stops SQLite from interpreting names such as ":memory:".
    const std::string name = path.starts_with('/') ? path : "./" + path;
    if (Root().real_path(path).value_or(tidy_directory(path)).size() >
        limits::kDatabasePathBytesMax)
      throw UsageError(path, fmt::format("SQLite takes a full path of at most {} bytes",
                                         limits::kDatabasePathBytesMax));
    // Check for write access here: SQLite would fall back to read-only and hide the errno.
    if (!Descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC | (may_create ? O_CREAT : 0), 0644)))
      throw SystemError(path, errno,
                        errno == EACCES || errno == EROFS ? "a database must be writable" : "");
    check(::sqlite3_open_v2(name.c_str(), &connection_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                            nullptr));
    real_path_ = ::sqlite3_db_filename(connection_, "main");
    if (const auto status = status_at(AT_FDCWD, real_path_)) inode_ = status->st_ino;
    execute("PRAGMA locking_mode = EXCLUSIVE");
    const auto number = [&](const char* sql) {
      Rows rows = query(sql);
      return rows.next() ? rows.number(0) : 0;
    };
    const bool is_empty = number("SELECT count(*) FROM sqlite_master") == 0;
    if (is_empty ? !may_create : number("PRAGMA application_id") != static_cast<i64>(kind))
      throw UsageError(path, kind == Kind::audit ? "it is not a database of dragon-audit"
                             : kind == Kind::diff_state
                                 ? "it is not a file made by dragon-diff --state"
                                 : "it is not a file made by --resume");
    if (const i64 version = number("PRAGMA user_version"); version > kSchemaVersion)
      throw UsageError(
          path,
          fmt::format("its schema is of version {}, and this DRAGON knows only {}; use a newer one",
                      version, kSchemaVersion));
    execute(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -32768; BEGIN "
        "EXCLUSIVE");
    if (is_empty)
      execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                          static_cast<u32>(kind), kSchemaVersion, schema));
    check_structure();
  } catch (...) {
    close();
    throw;
  }
}

Database::Database(const std::string& schema)
    : path_("a temporary database in $TMPDIR or /var/tmp") {
  try {
    check(::sqlite3_open_v2("", &connection_,
                            SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                            nullptr));
    execute("PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384");
    execute("BEGIN; " + schema);
  } catch (...) {
    close();
    throw;
  }
}

Database::~Database() { close(); }

int Database::rows_changed() const { return ::sqlite3_changes(connection_); }

void Database::commit() { execute("COMMIT; BEGIN"); }

void Database::checkpoint() { execute("COMMIT; PRAGMA wal_checkpoint(TRUNCATE); BEGIN"); }

void Database::remove() {
  close();
  if (::unlink(real_path_.c_str()) != 0) throw SystemError(path_, errno);
}

// Never opens the file for reading: close() would drop this process's POSIX locks on it.
bool Database::is(const File& file, const Root& root) const {
  if (file.identity.inode == inode_ && is_same_file(file, root, AT_FDCWD, real_path_)) return true;
  const std::string_view name = std::string_view(file.path).substr(file.path.rfind('/') + 1);
  const std::string_view own = std::string_view(real_path_).substr(real_path_.rfind('/') + 1);
  if (!name.starts_with(own)) return false;
  const std::string suffix(name.substr(own.size()));
  return (suffix == "-wal" || suffix == "-shm" || suffix == "-journal") &&
         is_same_file(file, root, AT_FDCWD, real_path_ + suffix);
}

u32 Database::add_to(u32 sum, i64 number) {
  return checksum(std::bit_cast<std::array<u8, sizeof number>>(number), sum);
}

u32 Database::add_to(u32 sum, std::string_view bytes) {
  return checksum(as_bytes(bytes), add_to(sum, static_cast<i64>(bytes.size())));
}

void Database::check_structure() {
  Rows result = query("PRAGMA quick_check(1)");
  if (!result.next() || result.bytes(0) != "ok") check(SQLITE_CORRUPT);
}

sqlite3_stmt* Database::prepare(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) check(::sqlite3_prepare_v2(connection_, sql, -1, &statement, nullptr));
  return statement;
}

void Database::execute(const std::string& sql) {
  check(::sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::check(int status) const {
  if (status == SQLITE_OK) return;
  if (status == SQLITE_BUSY) throw Error(path_, "another run is using it");
  // SQLite returns SQLITE_CORRUPT both for damage and for a failed read.
  if (status == SQLITE_CORRUPT) throw Error(path_, "it is damaged, or its disk cannot read it");
  if (status == SQLITE_NOMEM) throw std::bad_alloc();
  const int error = ::sqlite3_system_errno(connection_);
  if ((status == SQLITE_CANTOPEN || status == SQLITE_IOERR) && error != 0)
    throw SystemError(path_, error);
  throw Error(path_, ::sqlite3_errmsg(connection_));
}

void Database::close() {
  for (const auto& [sql, statement] : std::exchange(statements_, {})) ::sqlite3_finalize(statement);
  ::sqlite3_close(std::exchange(connection_, nullptr));
}

}  // namespace dragon
