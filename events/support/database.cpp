#include "events/support/database.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <mutex>

#include <fmt/format.h>
#include <sqlite3.h>

#include "events/support/disk.hpp"
#include "events/support/immutable_directory.hpp"
#include "events/support/url.hpp"

namespace waybill {
namespace {

constexpr int busy_timeout_ms = 5'000;

[[noreturn]] void throw_database_error(sqlite3* handle, int code, std::string_view file,
                                       std::string_view operation) {
  std::string cause = sqlite3_errmsg(handle);
  const int system_error = sqlite3_system_errno(handle);
  if (system_error && ((code & 0xff) == SQLITE_IOERR || (code & 0xff) == SQLITE_CANTOPEN)) {
    cause += fmt::format(": {}", std::strerror(system_error));
  }
  throw DatabaseError(fmt::format("{}: {} (in {})", file, cause, operation), code);
}

/// SQLite would create the file world-readable. Its WAL and journal files inherit this file's mode.
void create_private_file(const std::filesystem::path& file) {
  // O_EXCL, because closing a database that is open elsewhere in the process would drop its locks.
  const int descriptor = ::open(file.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
  if (descriptor >= 0) ::close(descriptor);
}

/// A reader of a WAL database needs the `-wal` and `-shm` files, and creates them if they are missing.
/// Returns the URI parameter that does without them if `file`'s directory is read-only or immutable. Neither
/// parameter takes locks, which is safe because a running writer would have both files.
std::string_view get_read_only_parameter(const std::filesystem::path& file) {
  const std::filesystem::path directory = std::filesystem::absolute(file).parent_path();
  const bool is_immutable = ImmutableDirectory::is_marked(directory);
  if (!is_immutable && ::eaccess(directory.c_str(), W_OK) == 0) return {};
  if (!std::filesystem::exists(file.string() + "-wal")) return "immutable=1";
  // `immutable` would ignore the commits in the WAL.
  return !is_immutable && std::filesystem::exists(file.string() + "-shm") ? "" : "vfs=unix-none";
}

/// SQLite binds a null pointer as NULL.
const char* get_non_null_data(std::string_view bytes) { return bytes.data() ? bytes.data() : ""; }

}  // namespace

bool DatabaseError::is_corruption() const {
  return (code & 0xff) == SQLITE_CORRUPT || (code & 0xff) == SQLITE_NOTADB;
}

bool DatabaseError::is_schema_mismatch() const { return code == SQLITE_ERROR; }

std::int64_t Statement::Rows::integer(int column) const {
  return sqlite3_column_int64(statement_.handle_.get(), column);
}

std::string_view Statement::Rows::text(int column) const { return bytes(column); }

std::string_view Statement::Rows::bytes(int column) const {
  const void* data = sqlite3_column_blob(statement_.handle_.get(), column);
  const int size = sqlite3_column_bytes(statement_.handle_.get(), column);
  return {static_cast<const char*>(data), static_cast<std::size_t>(size)};
}

void Statement::Finalize::operator()(sqlite3_stmt* handle) const { sqlite3_finalize(handle); }

void Statement::bind(int index, std::nullptr_t) { check_result(sqlite3_bind_null(handle_.get(), index)); }

void Statement::bind(int index, std::string_view text) {
  check_result(sqlite3_bind_text64(handle_.get(), index, get_non_null_data(text), text.size(), SQLITE_STATIC,
                                   SQLITE_UTF8));
}

void Statement::bind(int index, Bytes value) {
  check_result(sqlite3_bind_blob64(handle_.get(), index, get_non_null_data(value.bytes), value.bytes.size(),
                                   SQLITE_STATIC));
}

void Statement::bind_integer(int index, std::int64_t value) {
  check_result(sqlite3_bind_int64(handle_.get(), index, value));
}

void Statement::check_result(int result) const {
  if (result == SQLITE_OK) return;
  sqlite3* database = sqlite3_db_handle(handle_.get());
  throw_database_error(database, result, sqlite3_db_filename(database, "main"), sqlite3_sql(handle_.get()));
}

bool Statement::step() {
  const int result = sqlite3_step(handle_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) check_result(result);
  return result == SQLITE_ROW;
}

void Statement::reset() { sqlite3_reset(handle_.get()); }

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }

Database::Database(const std::filesystem::path& file, Mode mode) {
  // Memory statistics take a global mutex for every allocation.
  static std::once_flag configured;
  std::call_once(configured, [] { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); });

  if (mode == Mode::create && file != ":memory:") create_private_file(file);
  const int access = mode == Mode::read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  sqlite3* opened = nullptr;
  const std::string_view parameter = mode == Mode::read_only ? get_read_only_parameter(file) : "";
  const std::string uri = fmt::format("file:{}?{}", percent_encode(file.string()), parameter);
  const int result = sqlite3_open_v2(
      uri.c_str(), &opened, access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE, nullptr);
  handle_.reset(opened);
  if (result != SQLITE_OK) throw_database_error(opened, result, file.string(), "opening it");
  sqlite3_busy_timeout(opened, busy_timeout_ms);
  if (!parameter.empty()) {
    // This keeps the WAL index in memory instead of in the `-shm` file.
    execute("PRAGMA locking_mode = EXCLUSIVE");
    // Closing would otherwise delete an empty WAL.
    sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  }
  // Debian's default overwrites every freed page. Connections that erase user data enable it again.
  execute("PRAGMA secure_delete = OFF");
}

void Database::execute(const std::string& sql) {
  check_result(sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr), sql);
}

Statement Database::prepare(std::string_view sql) {
  sqlite3_stmt* statement = nullptr;
  check_result(sqlite3_prepare_v2(handle(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr),
               sql);
  return Statement(statement);
}

std::int64_t Database::query_integer(std::string_view sql) {
  Statement statement = prepare(sql);
  auto rows = statement.query();
  return rows.next() ? rows.integer(0) : 0;
}

bool Database::truncate_wal(int timeout_ms) {
  sqlite3_busy_timeout(handle(), timeout_ms);
  const int result =
      sqlite3_wal_checkpoint_v2(handle(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
  sqlite3_busy_timeout(handle(), busy_timeout_ms);
  return result == SQLITE_OK;
}

sqlite3_file& Database::get_main_file() const {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_FILE_POINTER, &file);
  return *file;
}

std::int64_t Database::count_changed_rows() const { return sqlite3_changes64(handle()); }

void Database::check_result(int result, std::string_view operation) const {
  if (result != SQLITE_OK)
    throw_database_error(handle(), result, sqlite3_db_filename(handle(), "main"), operation);
}

void remove_database(const std::filesystem::path& file) {
  for (const char* suffix : {"", "-journal", "-wal", "-shm"}) std::filesystem::remove(file.string() + suffix);
}

void replace_database(const std::filesystem::path& temporary_path, const std::filesystem::path& file) {
  Database(temporary_path, Database::Mode::read_write).execute("PRAGMA journal_mode = WAL");
  // SQLite would apply a leftover WAL of the old database to the new one.
  remove_database(file);
  std::filesystem::rename(temporary_path, file);
  sync_to_disk(std::filesystem::absolute(file).parent_path());
}

Transaction::Transaction(Database& database) : database_(database) {
  if (!database.commit_) {
    database.begin_ = database.prepare("BEGIN");
    database.commit_ = database.prepare("COMMIT");
  }
  database.begin_->run();
}

Transaction::~Transaction() {
  // After some errors SQLite has already rolled back, and this statement fails harmlessly.
  if (!committed_) sqlite3_exec(database_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Transaction::commit() {
  database_.commit_->run();
  committed_ = true;
}

}  // namespace waybill
