#include "projections/task_status/task_status_view.hpp"

#include <fmt/format.h>

#include "events/commit/ids.hpp"

namespace waybill {
namespace {

/// Returns the SQL equivalent of `format_id(tasks.id)`.
std::string make_format_id_sql() {
  std::string alphabet;
  for (std::uint64_t digit = 0; digit < 32; ++digit) alphabet += format_id(digit).back();
  std::string sql = "''";
  for (int shift = 60; shift >= 0; shift -= 5) {
    sql += fmt::format(" || substr('{}', 1 + (tasks.id >> {} & 31), 1)", alphabet, shift);
  }
  return sql;
}

}  // namespace

void create_task_status_view(Database& database) {
  database.execute(fmt::format(R"(
    CREATE VIEW task_status AS
      SELECT {} AS id, domain, service, partner, queue, node, status, run_state, long_running, was_aborted
      FROM groups JOIN tasks ON tasks.grp = groups.id)",
                               make_format_id_sql()));
}

}  // namespace waybill
