#include "projections/time_series/series_queries.hpp"

#include <algorithm>

#include "events/support/request_error.hpp"
#include "projections/time_series/schema.hpp"

namespace waybill {
namespace {

/// From the columns of the table `series`.
Activity read_activity(const Statement::Rows& row) {
  Activity activity;
  int column = 2;
  for (const auto field : activity_fields) activity.*field = row.integer(++column);
  return activity;
}

/// Rows are sorted by time, so this seeks past the rows of other queue groups.
void visit_queue_activity(ViewFile& file, GroupId queue_group, Millis step, Timestamp at,
                          const ActivityVisitor& visit) {
  Statement& seek = file.prepare_cached(
      "SELECT * FROM series WHERE step = ? AND (at, queue_group) >= (?, ?) ORDER BY at, queue_group LIMIT 1");
  for (;;) {
    auto row = seek.query(step, at, queue_group);
    if (!row.next()) return;
    const GroupId found = row.integer(2);
    if (found == queue_group) visit(file.get_group(queue_group), row.integer(1), read_activity(row));
    at = row.integer(1) + (found < queue_group ? 0 : step);
  }
}

}  // namespace

void for_each_activity(ViewFile& file, const TaskFilter& filter, Timestamp from, Millis bucket_ms,
                       bool by_queue, const ActivityVisitor& visit) {
  if (!has_current_time_series(file)) {
    throw RequestError(ErrorKind::unavailable, "rebuilding",
                       "the time series are being rebuilt from the journal; retry later");
  }
  const TaskFilter queue_filter{
      .domains = filter.domains, .service = filter.service, .partner = filter.partner};
  const Millis step = *std::find_if(series_steps_ms.rbegin(), series_steps_ms.rend() - 1,
                                    [&](Millis coarse) { return bucket_ms % coarse == 0; });
  if (by_queue && !filter.service && !filter.partner) {
    auto rows = file.prepare_cached("SELECT * FROM series WHERE step = ? AND at >= ?").query(step, from);
    while (rows.next()) {
      const TaskGroup& queue_group = file.get_group(rows.integer(2));
      if (queue_group != TaskGroup{queue_group.domain} && queue_filter.matches(queue_group))
        visit(queue_group, rows.integer(1), read_activity(rows));
    }
    return;
  }
  const std::string service = filter.service.value_or(""), partner = filter.partner.value_or("");
  for (const auto& [id, group] : file.load_groups()) {
    if (group == TaskGroup{group.domain, service, partner} && queue_filter.matches(group)) {
      visit_queue_activity(file, id, step, from, visit);
    }
  }
}

}  // namespace waybill
