#include "projections/state_store/group_table.hpp"

namespace waybill {

GroupId GroupTable::intern(const TaskGroup& group) {
  if (ids_.size() < groups_.size()) {
    for (const auto& [id, loaded] : groups_) ids_.emplace(loaded, id);
  }
  if (const auto found = ids_.find(group); found != ids_.end()) return found->second;
  const GroupId id = next_id_;
  append(id, group);
  ids_.emplace(groups_.at(id), id);
  return id;
}

void GroupTable::append(GroupId id, TaskGroup group) {
  for (std::string_view* name : {&group.domain, &group.service, &group.partner, &group.queue, &group.node}) {
    *name = *names_.emplace(*name).first;
  }
  groups_.emplace(id, group);
  next_id_ = id + 1;
}

}  // namespace waybill
