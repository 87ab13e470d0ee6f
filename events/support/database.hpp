// A thin wrapper of SQLite, for the journal and the views.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

struct sqlite3;
struct sqlite3_file;
struct sqlite3_stmt;

namespace waybill {

/// `what()` names the file, the cause and the operation.
class DatabaseError : public std::runtime_error {
 public:
  DatabaseError(const std::string& message, int sqlite_code)
      : std::runtime_error(message), code(sqlite_code) {}

  /// The file is corrupt, or is not a database.
  bool is_corruption() const;
  /// A table or column is missing. SQLite uses the same code for any error in the SQL.
  bool is_schema_mismatch() const;

  /// SQLite's extended result code.
  int code;
};

/// Binds as a BLOB, where a string binds as TEXT.
struct Bytes {
  std::string_view bytes;
};

/// Must not outlive its database. Bound strings are not copied, and must stay valid until the statement is
/// reset.
class Statement {
 public:
  /// The result of `query`. Its destructor resets the statement, which ends the read.
  class Rows {
   public:
    explicit Rows(Statement& statement) : statement_(statement) {}
    Rows(const Rows&) = delete;
    ~Rows() { statement_.reset(); }

    bool next() { return statement_.step(); }
    /// Columns are numbered from 0. NULL reads as 0 or as empty. String views are valid until the next row.
    std::int64_t integer(int column) const;
    std::string_view text(int column) const;
    std::string_view bytes(int column) const;

   private:
    Statement& statement_;
  };

  /// Parameters are numbered from 1, and keep their values until they are bound again.
  void bind(int index, std::nullptr_t);
  void bind(int index, std::string_view text);
  void bind(int index, const char* text) { bind(index, std::string_view(text)); }
  void bind(int index, Bytes value);
  template <class Number>
    requires std::integral<Number> || std::is_enum_v<Number>
  void bind(int index, Number value) {
    bind_integer(index, static_cast<std::int64_t>(value));
  }
  template <class Value>
  void bind(int index, const std::optional<Value>& value) {
    value ? bind(index, *value) : bind(index, nullptr);
  }

  /// Binds the values to the first parameters.
  template <class... Values>
  [[nodiscard]] Rows query(const Values&... values) {
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return Rows(*this);
  }

  /// For a statement that returns no rows.
  template <class... Values>
  void run(const Values&... values) {
    query(values...).next();
  }

 private:
  friend class Database;
  struct Finalize {
    void operator()(sqlite3_stmt* handle) const;
  };

  explicit Statement(sqlite3_stmt* handle) : handle_(handle) {}
  void bind_integer(int index, std::int64_t value);
  void check_result(int result) const;
  bool step();
  void reset();

  std::unique_ptr<sqlite3_stmt, Finalize> handle_;
};

/// One connection, with a busy timeout of 5 s. Not thread-safe. Every call throws DatabaseError on failure.
class Database {
 public:
  /// `create` creates a missing file with mode 0600.
  enum class Mode { read_only, read_write, create };

  Database(const std::filesystem::path& file, Mode mode);

  /// Runs one statement or several.
  void execute(const std::string& sql);
  Statement prepare(std::string_view sql);
  /// The first column of the first row, or 0 if there is none.
  std::int64_t query_integer(std::string_view sql);
  /// Checkpoints the WAL and truncates it, so that no old page remains. Returns false if a reader still
  /// needs it after `timeout_ms`.
  bool truncate_wal(int timeout_ms);
  /// How many rows the last statement changed.
  std::int64_t count_changed_rows() const;

  /// For calls that are not wrapped here. Pass their results to `check_result`.
  sqlite3* handle() const { return handle_.get(); }
  sqlite3_file& get_main_file() const;
  void check_result(int result, std::string_view operation) const;

 private:
  friend class Transaction;
  struct Close {
    void operator()(sqlite3* handle) const;
  };

  std::unique_ptr<sqlite3, Close> handle_;
  std::optional<Statement> begin_;
  std::optional<Statement> commit_;
};

/// Removes `file`, if it exists, and its `-journal`, `-wal` and `-shm` files.
void remove_database(const std::filesystem::path& file);
/// Switches the closed database at `temporary_path` to WAL mode, and durably renames it to `file`.
void replace_database(const std::filesystem::path& temporary_path, const std::filesystem::path& file);

/// Rolls back unless committed. It is deferred: the first read or write acquires the locks.
class Transaction {
 public:
  explicit Transaction(Database& database);
  Transaction(const Transaction&) = delete;
  ~Transaction();

  void commit();

 private:
  Database& database_;
  bool committed_ = false;
};

}  // namespace waybill
