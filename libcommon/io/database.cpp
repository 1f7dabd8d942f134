#include "io/database.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <bit>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace dragon {
namespace {

// As in SQLite's own default.
constexpr int kLogPagesMax = 1000;
// How long the end of a run waits for readers, so that it can leave a single file.
constexpr std::chrono::seconds kReaderWait{10};

std::string file_uri(const std::string& absolute_path) {
  std::string uri = "file:";
  for (const u8 byte : as_bytes(absolute_path)) uri += fmt::format("%{:02x}", byte);
  return uri;
}

std::string_view bytes_of(sqlite3_value* value) {
  const auto* const start = static_cast<const char*>(::sqlite3_value_blob(value));
  const auto size = static_cast<size_t>(::sqlite3_value_bytes(value));
  if (start == nullptr && size != 0) throw std::bad_alloc();
  return {start, size};
}

std::string description_of(Database::Kind kind) {
  using enum Database::Kind;
  return kind == audit         ? "a database of dragon-audit"
         : kind == diff_state  ? "a file made by dragon-diff --state"
         : kind == dedup_state ? "a file made by dragon-dedup --state"
                               : "a file made by --resume";
}

}  // namespace

Database::Rows::~Rows() { ::sqlite3_reset(statement_); }

bool Database::Rows::next() {
  const int status = ::sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status);
  return status == SQLITE_ROW;
}

int Database::Rows::columns() const { return ::sqlite3_column_count(statement_); }

i64 Database::Rows::number(int column) const { return ::sqlite3_column_int64(statement_, column); }

// One flipped bit turns an empty blob into the number 0, and the two have the same checksum.
std::string_view Database::Rows::view(int column) const {
  sqlite3_value* const value = ::sqlite3_column_value(statement_, column);
  if (::sqlite3_value_type(value) == SQLITE_INTEGER) database_.check(SQLITE_CORRUPT);
  return bytes_of(value);
}

// This runs for every row of an audit. One CRC of all the columns is much faster than one for each,
// and sqlite3_value_*() than sqlite3_column_*().
bool Database::Rows::is_intact() const {
  const int last = columns() - 1;
  std::string& joined = database_.joined_columns_;
  joined.clear();
  for (int column = 0; column < last; ++column) {
    sqlite3_value* const value = ::sqlite3_column_value(statement_, column);
    const int type = ::sqlite3_value_type(value);
    if (type != SQLITE_INTEGER && type != SQLITE_BLOB) return false;
    type == SQLITE_INTEGER ? append_to(joined, ::sqlite3_value_int64(value))
                           : append_to(joined, bytes_of(value));
  }
  return checksum(as_bytes(joined)) == number(last);
}

void Database::Rows::bind(int index, i64 number) {
  database_.check(::sqlite3_bind_int64(statement_, index, number));
}

// A null pointer would be NULL, and not an empty blob.
void Database::Rows::bind(int index, std::string_view bytes) {
  database_.check(::sqlite3_bind_blob64(statement_, index, bytes.empty() ? "" : bytes.data(),
                                        bytes.size(), SQLITE_TRANSIENT));
}

Database::Database(const std::string& path, const Schema& schema, Access access)
    : path_(path), access_(access) {
  try {
    if (Root().real_path(path).value_or(tidy_directory(path)).size() >
        limits::kDatabasePathBytesMax)
      throw UsageError(path, fmt::format("SQLite takes a full path of at most {} bytes",
                                         limits::kDatabasePathBytesMax));
    // This also checks for write access: SQLite would fall back to read-only and hide the errno.
    lock_.emplace(path, access == Access::read     ? O_RDONLY
                        : access == Access::create ? O_RDWR | O_CREAT
                                                   : O_RDWR);
    real_path_ = Root().real_path(path).value_or(tidy_directory(path));
    if (const auto status = status_at(AT_FDCWD, real_path_)) inode_ = status->st_ino;
    const bool is_writer = access != Access::read;
    is_writer ? connect_writer() : connect_reader();
    // With an exclusive lock the write-ahead log needs no shared memory, so it works on NFS too.
    execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = FILE");
    const bool is_empty = check_header(schema, access == Access::create);
    execute("PRAGMA cache_size = -16384");
    execute(is_writer ? "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE"
                      : "BEGIN");
    if (is_empty)
      execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                          static_cast<u32>(schema.kind), schema.version, schema.tables));
    check_structure();
  } catch (...) {
    close();
    throw;
  }
}

// The hook replaces SQLite's own checkpoints, which would not wait for DatabaseLock.
void Database::connect_writer() {
  check(::sqlite3_open_v2(real_path_.c_str(), &connection_,
                          SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr));
  const auto note_size = [](void* pages, sqlite3* /*connection*/, const char* /*name*/, int count) {
    *static_cast<int*>(pages) = count;
    return SQLITE_OK;
  };
  ::sqlite3_wal_hook(connection_, note_size, &log_pages_);
}

// The VFS unix-none takes none of SQLite's locks. Where there is no log, `immutable` keeps SQLite
// from making one.
void Database::connect_reader() {
  lock_.value().lock_for_reading();
  const bool has_log = ::access((real_path_ + "-wal").c_str(), F_OK) == 0;
  check(::sqlite3_open_v2(
      (file_uri(real_path_) + (has_log ? "" : "?immutable=1")).c_str(), &connection_,
      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, "unix-none"));
}

bool Database::check_header(const Schema& schema, bool may_be_empty) {
  const bool is_empty = number_from("SELECT count(*) FROM sqlite_master") == 0;
  if (is_empty ? !may_be_empty
               : number_from("PRAGMA application_id") != static_cast<i64>(schema.kind))
    throw UsageError(path_, "it is not " + description_of(schema.kind));
  if (version() > schema.version)
    throw UsageError(
        path_,
        fmt::format("its schema is of version {}, and this DRAGON knows only {}; use a newer one",
                    version(), schema.version));
  return is_empty;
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

bool Database::try_changes(const std::function<bool()>& work) {
  execute("SAVEPOINT trial");
  bool is_kept = false;
  try {
    is_kept = work();
  } catch (...) {
    // This fails if SQLite has rolled back the whole transaction, as it may on a full disk.
    ::sqlite3_exec(connection_, "ROLLBACK TO trial; RELEASE trial", nullptr, nullptr, nullptr);
    throw;
  }
  execute(is_kept ? "RELEASE trial" : "ROLLBACK TO trial; RELEASE trial");
  return is_kept;
}

void Database::commit() {
  if (access_ == Access::dry_run) return;
  execute("COMMIT");
  if (log_pages_ >= kLogPagesMax) truncate_log({});
  execute("BEGIN");
}

void Database::checkpoint() {
  if (access_ == Access::dry_run) return;
  execute("COMMIT");
  truncate_log(kReaderWait);
  execute("BEGIN");
}

void Database::truncate_log(Clock::duration patience) {
  if (!lock_.value().keep_readers_out(patience)) return;
  execute("PRAGMA wal_checkpoint(TRUNCATE)");
  log_pages_ = 0;
  lock_.value().let_readers_in();
}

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

void Database::append_to(std::string& joined, i64 number) {
  joined += as_text(std::bit_cast<std::array<u8, sizeof number>>(number));
}

void Database::append_to(std::string& joined, std::string_view bytes) {
  append_to(joined, static_cast<i64>(bytes.size()));
  joined += bytes;
}

i64 Database::number_from(const char* sql) {
  Rows rows = query(sql);
  return rows.next() ? rows.number(0) : 0;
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
  // Closing would otherwise checkpoint the log, and delete it.
  if (connection_ != nullptr && lock_ && !(access_ != Access::read && lock_->keep_readers_out({})))
    ::sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  ::sqlite3_close(std::exchange(connection_, nullptr));
  lock_.reset();
}

}  // namespace dragon
