#include "projections/time_series/schema.hpp"

namespace waybill {

void create_time_series_tables(Database& database) {
  database.execute(R"(
    -- Every version keeps this table as it is.
    CREATE TABLE time_series_version(version INTEGER);
    -- A queue_group with neither a service nor a partner holds the sums of its whole domain.
    CREATE TABLE series(step INTEGER, at INTEGER, queue_group INTEGER, created, restarted, attempts, outcomes,
                        failures, done, failed, stopped, aborted, wait_ms, run_ms,
                        PRIMARY KEY(step, at, queue_group)) WITHOUT ROWID;
  )");
  database.prepare("INSERT INTO time_series_version VALUES (?)").run(time_series_version);
}

bool has_current_time_series(ViewFile& file) {
  return file.prepare_cached("SELECT 1 FROM time_series_version WHERE version = ?")
      .query(time_series_version)
      .next();
}

void invalidate_outdated_time_series(ViewFile& file) {
  file.prepare_cached("DELETE FROM time_series_version WHERE version <> ?").run(time_series_version);
}

}  // namespace waybill
