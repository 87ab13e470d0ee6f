#include "projections/state_store/group_counts.hpp"

namespace waybill {

GroupCounts::GroupCounts(ViewFile& file) : file_(file), groups_(file.load_groups()) { load_counts(); }

void GroupCounts::load_counts() {
  entries_ = {};
  last_added_group_ = none;
  for (const auto [group, count] : file_.list_nonempty_groups()) entries_[group].count = count;
}

GroupId GroupCounts::add_task(const TaskGroup& group) {
  last_added_group_ = find_or_insert(group, last_added_group_);
  adjust_count(last_added_group_, 1);
  return last_added_group_;
}

GroupId GroupCounts::move_task(GroupId from, const TaskGroup& to) {
  const GroupId successor = find_or_insert(to, entries_[from].successor);
  entries_[from].successor = successor;
  adjust_count(from, -1);
  adjust_count(successor, 1);
  return successor;
}

void GroupCounts::remove_task(GroupId group) {
  adjust_count(group, -1);
  ++removed_task_count_;
}

GroupId GroupCounts::get_queue_group(GroupId group) {
  GroupId& queue_group = entries_[group].queue_group;
  if (queue_group == none) {
    const TaskGroup& full = file_.get_group(group);
    queue_group = find_or_insert({full.domain, full.service, full.partner}, none);
  }
  return queue_group;
}

GroupId GroupCounts::find_or_insert(const TaskGroup& group, GroupId hint) {
  if (hint != none && groups_[hint] == group) return hint;
  const GroupId next_id = groups_.next_id();
  const GroupId id = groups_.intern(group);
  if (id == next_id) {
    file_.prepare_cached("INSERT INTO groups VALUES (?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
        .run(id, group.domain, group.service, group.partner, group.queue, group.node,
             get_status_name(group.status), EnumNameRunState(group.run_state), group.long_running,
             group.was_aborted, group.is_inbound, group.acknowledgement);
  }
  return id;
}

void GroupCounts::adjust_count(GroupId group, int delta) {
  GroupEntry& entry = entries_[group];
  entry.count += delta;
  if (!std::exchange(entry.changed, true)) changed_.push_back(group);
}

void GroupCounts::for_each_count(const GroupPredicate& predicate, const GroupVisitor& visit) const {
  for (const auto& [id, entry] : entries_) {
    if (entry.count && predicate(groups_[id])) visit(groups_[id], entry.count);
  }
}

void GroupCounts::write() {
  Statement& update = file_.prepare_cached("UPDATE groups SET count = ?1 WHERE id = ?2 AND count <> ?1");
  for (const GroupId id : changed_) {
    update.run(entries_[id].count, id);
    entries_[id].changed = false;
  }
  changed_.clear();
}

void GroupCounts::delete_unused_groups() {
  // Amortises the scan, so that a small cleanup does not pay for a large table.
  constexpr std::size_t scanned_groups_per_task_max = 32;
  if (!removed_task_count_) return;
  if (std::exchange(has_scanned_groups_, true) &&
      removed_task_count_ * scanned_groups_per_task_max < groups_.size())
    return;
  removed_task_count_ = 0;
  // The series of a queue without tasks have no rows. The last group stays, so that no id is reused.
  file_.database().execute(R"(
      DELETE FROM groups
      WHERE count = 0 AND service || partner <> '' AND id < (SELECT max(id) FROM groups)
        AND id NOT IN (SELECT queue_group FROM counted_starts)
        AND domain || '/' || service || '/' || partner NOT IN
            (SELECT domain || '/' || service || '/' || partner FROM groups WHERE count > 0))");
  if (!file_.database().query_integer("SELECT changes()")) return;
  file_.reload_groups();
  load_counts();
}

}  // namespace waybill
