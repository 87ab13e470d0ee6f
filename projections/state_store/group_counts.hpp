// The number of tasks in each group, including changes that are not written yet.
#pragma once

#include <vector>

#include "projections/state_store/view_file.hpp"

namespace waybill {

class GroupCounts {
 public:
  explicit GroupCounts(ViewFile& file);

  const TaskGroup& operator[](GroupId id) const { return file_.get_group(id); }
  /// These three adjust the counts for one task. The first two return its new group.
  GroupId add_task(const TaskGroup& group);
  GroupId move_task(GroupId from, const TaskGroup& to);
  void remove_task(GroupId group);
  /// Returns the group that has only the domain, service and partner of `group`.
  GroupId get_queue_group(GroupId group);
  /// Returns the group that has only the domain of `group`.
  GroupId get_domain_group(GroupId group) { return find_or_insert({groups_[group].domain}, none); }

  void for_each_count(const GroupPredicate& predicate, const GroupVisitor& visit) const;
  void write();
  /// After removals, deletes the groups of the services and partners that have no task left. Every pending
  /// row must have been written, in every table. Invalidates every reference to a group.
  void delete_unused_groups();

 private:
  static constexpr GroupId none = ~GroupId{0};

  struct GroupEntry {
    std::int64_t count = 0;
    GroupId queue_group = none;
    /// The last task's next group. The next task most likely moves there too, which saves a hash lookup.
    GroupId successor = none;
    bool changed = false;
  };

  void load_counts();
  GroupId find_or_insert(const TaskGroup& group, GroupId hint);
  void adjust_count(GroupId group, int delta);

  ViewFile& file_;
  GroupTable& groups_;
  absl::flat_hash_map<GroupId, GroupEntry> entries_;
  std::vector<GroupId> changed_;
  GroupId last_added_group_ = none;
  /// Since `delete_unused_groups` last scanned the groups.
  std::size_t removed_task_count_ = 0;
  bool has_scanned_groups_ = false;
};

}  // namespace waybill
