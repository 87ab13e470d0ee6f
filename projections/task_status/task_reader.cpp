#include "projections/task_status/task_reader.hpp"

#include <algorithm>

#include "projections/state_store/labels.hpp"
#include "projections/state_store/relation_index.hpp"
#include "projections/task_status/task_search.hpp"

namespace waybill {
namespace {

/// The search for a due task skips at most this many delayed tasks per group.
constexpr int skipped_delayed_tasks_max = 1'000;

TaskState read_indexed_task(ViewFile& views, TaskId id) {
  const auto row = views.find_task(id);
  if (!row) throw CorruptViewsError("an index names task " + format_id(id) + ", which has no row");
  return row->state;
}

}  // namespace

std::optional<TaskState> TaskReader::find_task(TaskId id) {
  const auto row = file_.find_task(id);
  return row ? std::optional(row->state) : std::nullopt;
}

std::optional<TaskGroup> TaskReader::find_task_group(TaskId id) {
  const auto row = file_.find_task(id);
  return row ? std::optional(file_.get_group(row->group)) : std::nullopt;
}

Page<TaskState> TaskReader::list_tasks(const TaskFilter& filter, std::size_t limit, std::string_view cursor) {
  const auto after = cursor.empty() ? TaskId{0} : parse_id(cursor);
  if (!after) throw make_invalid_cursor_error();
  Page<TaskState> page;
  for (const auto& match :
       TaskSearch(file_, frames_, filter).find(TaskSearch::Order::newest_first, *after, limit + 1)) {
    if (page.items.size() < limit) {
      page.items.push_back(read_indexed_task(file_, match.id));
    } else if (limit) {
      page.next = format_id(page.items.back().id);
    }
  }
  return page;
}

std::vector<TaskId> TaskReader::list_ids_after(const TaskFilter& filter, TaskId after, std::size_t limit) {
  std::vector<TaskId> ids;
  for (const auto& match :
       TaskSearch(file_, frames_, filter).find(TaskSearch::Order::oldest_first, after, limit)) {
    ids.push_back(match.id);
  }
  return ids;
}

std::vector<TaskId> TaskReader::list_children(TaskId parent, std::size_t limit) {
  return file_.list_tasks_with_label(make_parent_label(parent), limit);
}

TaskId TaskReader::find_first_in_sequence(std::uint64_t sequence_id) {
  return query_first_in_sequence(file_, sequence_id);
}

std::vector<TaskState> TaskReader::list_document_tasks(std::string_view domain, std::string_view document) {
  std::vector<TaskState> tasks;
  for (const TaskId id : query_document_tasks(file_, frames_, document)) {
    const auto row = file_.find_task(id);
    if (row && file_.get_group(row->group).domain == domain) tasks.push_back(row->state);
  }
  std::ranges::sort(tasks, {}, &TaskState::id);
  return tasks;
}

std::vector<std::string> TaskReader::list_archive_files(std::string_view domain) {
  std::vector<std::string> names;
  for (auto rows = file_.prepare_cached("SELECT name FROM archive_files WHERE domain = ?").query(domain);
       rows.next();)
    names.emplace_back(rows.text(0));
  return names;
}

void TaskReader::for_each_count(const TaskFilter& filter, const GroupVisitor& visit) {
  TaskSearch(file_, frames_, filter).for_each_count(visit);
}

void TaskReader::for_each_oldest_waiting(const TaskFilter& filter, Timestamp now,
                                         const std::function<void(const TaskGroup&, Millis age)>& visit) {
  Statement& oldest = file_.prepare_cached("SELECT id, state FROM tasks WHERE grp = ? ORDER BY id LIMIT ?");
  for (const auto [id, count] : file_.list_nonempty_groups(filter.to_group_predicate())) {
    const TaskGroup& group = file_.get_group(id);
    if (!is_waiting(group.status)) continue;
    for (auto rows = oldest.query(id, skipped_delayed_tasks_max); rows.next();) {
      const TaskState task = ChecksummedState::decode(rows.bytes(1), rows.integer(0), id);
      const Timestamp since = get_waiting_since(task);
      if (since > now || task.is_suspended) continue;
      visit(group, now - since);
      break;
    }
  }
}

}  // namespace waybill
