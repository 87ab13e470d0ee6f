// Assigns ids to task groups, from 0, in order of first appearance. The id of a deleted group is not reused.
#pragma once

#include <set>
#include <string>

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "projections/state_store/task_group.hpp"

namespace waybill {

using GroupId = std::uint32_t;

class GroupTable {
 public:
  /// Adds `group` if it is new, and copies its strings.
  GroupId intern(const TaskGroup& group);
  /// Adds `group` without checking for a duplicate. `id` is at least `next_id()`.
  void append(GroupId id, TaskGroup group);

  /// Null if there is none. The group is valid as long as the table is.
  const TaskGroup* find(GroupId id) const {
    const auto found = groups_.find(id);
    return found != groups_.end() ? &found->second : nullptr;
  }
  const TaskGroup& operator[](GroupId id) const { return groups_.at(id); }
  /// Pairs of id and group, in no particular order.
  auto begin() const { return groups_.begin(); }
  auto end() const { return groups_.end(); }
  std::size_t size() const { return groups_.size(); }
  GroupId next_id() const { return next_id_; }

 private:
  std::set<std::string, std::less<>> names_;
  absl::node_hash_map<GroupId, TaskGroup> groups_;
  /// Only `intern` needs it, so a reader's stays empty.
  absl::flat_hash_map<TaskGroup, GroupId> ids_;
  GroupId next_id_ = 0;
};

}  // namespace waybill
