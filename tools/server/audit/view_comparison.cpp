#include "tools/server/audit/view_comparison.hpp"

#include <fmt/format.h>

#include "projections/state_store/count_aggregates.hpp"
#include "projections/state_store/failure_index.hpp"
#include "projections/state_store/label_runs.hpp"
#include "projections/time_series/schema.hpp"

namespace waybill::audit {
namespace {

// Group ids depend on when a node deleted unused groups, so rows are compared by group contents.
constexpr std::string_view group_text_sql =
    "printf('%s/%s%s queue=%s node=%s %s %s long_running=%d was_aborted=%d inbound=%d "
    "acknowledgement=%d', domain, service, "
    "partner, queue, node, status, run_state, long_running, was_aborted, inbound, acknowledgement)";

/// `query` selects a task id or 0, the row as text, and a column that is compared as bytes.
struct ComparedTable {
  std::string_view name, query;
};

constexpr ComparedTable compared_tables[] = {
    {"tasks",
     "SELECT tasks.id, {group}, substr(state, 1, length(state) - {checksum_bytes}) || labels FROM tasks "
     "LEFT JOIN groups ON groups.id = grp ORDER BY 1"},
    {"groups", "SELECT 0, {group} || ' count=' || count, '' FROM groups WHERE count <> 0 ORDER BY 2"},
    {"archive_files", "SELECT 0, name, domain FROM archive_files ORDER BY domain, name"},
    {"acknowledgement_index", "SELECT task, 'key=' || key, '' FROM acknowledgement_index ORDER BY key, task"},
    {"failure_causes", "SELECT task, 'cause=' || cause, '' FROM failure_causes ORDER BY task"},
    {"sequence_positions",
     "SELECT task, printf('sequence_id=%d position=%d', sequence_id, position), '' FROM sequence_positions "
     "ORDER BY task, "
     "sequence_id"},
    {"counted_starts",
     "SELECT 0, printf('%s/%s%s shard=%d until=%d position=%d', domain, service, partner, "
     "shard, until, position), '' FROM counted_starts LEFT JOIN groups ON id = queue_group "
     "WHERE until > {latest} ORDER BY shard, until, position"},
    {"series",
     "SELECT 0, printf('%s/%s%s step=%d at=%d sums=%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,%d', domain, service, "
     "partner, step, at, created, restarted, attempts, outcomes, failures, done, failed, stopped, "
     "aborted, wait_ms, run_ms), '' FROM series LEFT JOIN groups ON id = queue_group "
     "ORDER BY step, at, domain, service, partner"},
    {"entities",
     "SELECT 0, printf('%s/%s subject=%d shard=%d checksum=%d position=%d settings_position=%d', domain, "
     "name, subject, shard, checksum, position, settings_position), entity FROM entities "
     "ORDER BY subject, domain, name"},
    {"audit",
     "SELECT 0, printf('%s/%s subject=%s verb=%s at=%d by=%s id=%d matched=%d changed=%d filter=%s "
     "settings_before=%d checksum=%d', domain, name, subject, verb, at, author, id, matched, changed, "
     "filter, "
     "settings_before, checksum), hex(state_before) || ' ' || hex(reason) FROM audit ORDER BY id"},
    {"skips",
     "SELECT 0, printf('%s/%s at=%d position=%d', domain, name, at, position), reason FROM skips "
     "ORDER BY domain, name, position"}};

std::string format_row(bool exists, const Statement::Rows& row) {
  if (!exists) return "no more rows";
  return fmt::format("[{}{}]", row.integer(0) ? "task " + format_id(row.integer(0)) + " " : "", row.text(1));
}

void compare_table(ViewFile& stored, ViewFile& replayed, std::string_view name, const std::string& query) {
  auto actual = stored.prepare_cached(query).query();
  auto expected = replayed.prepare_cached(query).query();
  for (;;) {
    const bool has_actual = actual.next();
    const bool has_expected = expected.next();
    if (!has_actual && !has_expected) return;
    const bool is_text_equal = has_actual && has_expected && actual.integer(0) == expected.integer(0) &&
                               actual.text(1) == expected.text(1);
    if (is_text_equal && actual.bytes(2) == expected.bytes(2)) continue;
    throw CorruptViewsError(
        is_text_equal
            ? fmt::format("table {} differs from the replay in row {}", name, format_row(true, actual))
            : fmt::format("table {} has {} where the replay has {}", name, format_row(has_actual, actual),
                          format_row(has_expected, expected)));
  }
}

}  // namespace

void compare_views(ViewFile& stored, ViewFile& replayed, Timestamp latest) {
  for (const auto& [name, query] : compared_tables) {
    // Outdated time series are never served, and the server replaces them.
    if (name == "series" && !has_current_time_series(stored)) continue;
    compare_table(stored, replayed, name,
                  fmt::format(fmt::runtime(query), fmt::arg("group", group_text_sql),
                              fmt::arg("checksum_bytes", ChecksummedState::checksum_bytes),
                              fmt::arg("latest", latest)));
  }
  for (auto rows = stored.prepare_cached("SELECT state, id, grp FROM tasks").query(); rows.next();) {
    ChecksummedState::decode(rows.bytes(0), rows.integer(1), rows.integer(2));
  }
  check_aggregates(stored);
  check_label_runs(stored);
  compare_failure_indexes(stored, replayed);
  // Verifies the indexes.
  auto integrity_result = stored.prepare_cached("PRAGMA integrity_check(1)").query();
  if (integrity_result.next() && integrity_result.text(0) != "ok")
    throw CorruptViewsError(std::string(integrity_result.text(0)));
}

}  // namespace waybill::audit
