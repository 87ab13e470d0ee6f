#include "tools/server/audit/backup.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <sqlite3.h>

#include "events/journal/sqlite/journal_file.hpp"
#include "events/journal/sqlite/page_scrubber.hpp"
#include "events/support/disk.hpp"

namespace waybill::audit {
namespace {

namespace fs = std::filesystem;

void copy_database(Database& source, const fs::path& file) {
  Database target(file, Database::Mode::create);
  scrub_written_pages(target);
  sqlite3_backup* backup = sqlite3_backup_init(target.handle(), "main", source.handle(), "main");
  if (!backup) target.check_result(sqlite3_errcode(target.handle()), "copying the journal");
  // One step, because an incremental backup restarts after each of the server's commits.
  const int step_result = sqlite3_backup_step(backup, -1);
  const int finish_result = sqlite3_backup_finish(backup);
  target.check_result(step_result == SQLITE_DONE ? finish_result : step_result, "copying the journal");
}

}  // namespace

void create_backup(const fs::path& data_directory, const fs::path& backup_directory,
                   const Progress& progress) {
  Database source = open_journal_file(data_directory, Database::Mode::read_only);
  if (const std::string topic = read_journal_identity(source).topic; !topic.empty()) {
    throw std::runtime_error(fmt::format("{} only mirrors the Kafka topic {}; back up that topic instead",
                                         data_directory.string(), topic));
  }
  if (fs::exists(backup_directory) &&
      !(fs::is_directory(backup_directory) && fs::is_empty(backup_directory))) {
    throw std::runtime_error(backup_directory.string() + " is in use; specify a new or empty directory");
  }
  if (fs::create_directories(backup_directory)) fs::permissions(backup_directory, fs::perms::owner_all);

  const fs::path temporary_directory = backup_directory / "unfinished";
  fs::create_directory(temporary_directory);
  const absl::Cleanup remove_temporary_directory = [&] {
    std::error_code ignored;
    fs::remove_all(temporary_directory, ignored);
  };
  copy_database(source, get_journal_path(temporary_directory));
  for (JournalScanner scanner(temporary_directory, progress); scanner.next();) {
  }

  for (const char* name : {"secret", "secret.previous", "token"}) {
    if (!fs::exists(data_directory / name)) continue;
    fs::copy_file(data_directory / name, backup_directory / name);
    sync_to_disk(backup_directory / name);
  }
  fs::rename(get_journal_path(temporary_directory), get_journal_path(backup_directory));
  sync_to_disk(backup_directory);
  sync_to_disk(backup_directory / "..");
}

}  // namespace waybill::audit
