#include "projections/state_store/shard_queries.hpp"

#include <algorithm>
#include <deque>

#include "projections/state_store/label_cursor.hpp"

namespace waybill {
namespace {

/// The tasks of one group, in order of id.
struct GroupCursor {
  GroupCursor(ViewFile& file, GroupId group_id)
      : group(group_id),
        statement(file.database().prepare("SELECT id, state FROM tasks WHERE grp = ? ORDER BY id")),
        rows(statement.query(group)) {}

  bool advance() {
    if (!rows.next()) return false;
    task = ChecksummedState::decode(rows.bytes(1), rows.integer(0), group);
    return true;
  }

  GroupId group;
  Statement statement;
  Statement::Rows rows;
  TaskState task;
};

void visit_queue_tasks(ViewFile& file, const QueueKey& name, const std::vector<GroupId>& groups,
                       const UnfinishedVisitor& visit) {
  std::deque<GroupCursor> cursors;
  std::vector<GroupCursor*> open_cursors;
  for (const GroupId group : groups) {
    if (cursors.emplace_back(file, group).advance()) open_cursors.push_back(&cursors.back());
  }
  while (!open_cursors.empty()) {
    const auto lowest =
        std::ranges::min_element(open_cursors, {}, [](const auto* cursor) { return cursor->task.id; });
    visit(name, (*lowest)->task);
    if (!(*lowest)->advance()) open_cursors.erase(lowest);
  }
}

}  // namespace

std::vector<Entity> query_shard_entities(ViewFile& file, ShardId shard) {
  std::vector<Entity> entities;
  auto rows = file.prepare_cached(
                      "SELECT checksum, entity FROM entities WHERE shard = ? ORDER BY subject, domain, name")
                  .query(shard);
  while (rows.next()) entities.push_back(decode_entity_row(rows));
  return entities;
}

std::vector<std::pair<QueueKey, Timestamp>> query_counted_starts(ViewFile& file, ShardId shard,
                                                                 Timestamp now) {
  std::vector<std::pair<QueueKey, Timestamp>> starts;
  auto rows =
      file.prepare_cached(
              "SELECT queue_group, until FROM counted_starts WHERE shard = ? AND until > ? ORDER BY until")
          .query(shard, now);
  while (rows.next()) {
    const TaskGroup& queue_group = file.get_group(rows.integer(0));
    starts.emplace_back(QueueKey{std::string(queue_group.domain), std::string(queue_group.service),
                                 std::string(queue_group.partner)},
                        rows.integer(1));
  }
  return starts;
}

TaskId query_newest_task(ViewFile& file, LabelFilters& filters, std::string_view domain, LabelHash label,
                         TaskId before) {
  LabelCursor cursor(file, filters.list_candidate_runs(file, label), label, {0, before},
                     /*is_descending=*/true);
  while (const TaskId id = cursor.next()) {
    const std::optional<TaskRow> row = file.find_task(id);
    if (row && file.get_group(row->group).domain == domain) return id;
  }
  return 0;
}

void scan_unfinished(ViewFile& file, const UnfinishedVisitor& visit) {
  using QueueTuple = std::tuple<std::string, std::string, std::string>;
  std::map<QueueTuple, std::vector<GroupId>> groups_by_queue;
  for (const auto [id, count] : file.list_nonempty_groups()) {
    const TaskGroup& group = file.get_group(id);
    if (is_final(group.status)) continue;
    groups_by_queue[QueueTuple(group.domain, group.service, group.partner)].push_back(id);
  }
  for (const auto& [key, groups] : groups_by_queue)
    visit_queue_tasks(file, std::make_from_tuple<QueueKey>(key), groups, visit);
}

}  // namespace waybill
