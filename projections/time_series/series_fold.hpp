// Folds events into the table `series`.
#pragma once

#include <functional>

#include <absl/container/btree_map.h>

#include "events/commit/frame_source.hpp"
#include "projections/state_store/group_counts.hpp"
#include "projections/time_series/activity.hpp"

namespace waybill {

class SeriesFold {
 public:
  SeriesFold(ViewFile& file, GroupCounts& groups) : file_(file), groups_(groups) {}

  void add(GroupId queue_group, const schema::Event& event, const TaskState& before);
  /// Subtracts what the events of `task` have added, so that the charts agree with the tasks that remain.
  void remove_task(GroupId queue_group, FrameSource& frames, const TaskState& task);
  void write();

 private:
  using Key = std::pair<Timestamp, GroupId>;
  using Sums = absl::btree_map<Key, Activity>;

  void write(Millis step, const Sums& sums);

  ViewFile& file_;
  GroupCounts& groups_;
  Sums pending_sums_;
  Key last_key_;
  Activity* last_ = nullptr;
};

}  // namespace waybill
