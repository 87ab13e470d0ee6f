// Rejects a submission that would close a dependency cycle, alone or with earlier ones of its batch.
#pragma once

#include "actors/shard/state/task_relations.hpp"
#include "events/support/limits.hpp"

namespace waybill {

/// The submissions are in the shard's wait graph while it exists, so it must end before any task is created.
class CycleCheck {
 public:
  CycleCheck(TaskRelations& relations, std::string_view domain) : relations_(relations), domain_(domain) {}
  CycleCheck(const CycleCheck&) = delete;
  ~CycleCheck();

  /// Throws a RequestError that names the cycle. `submission` outlives this object.
  void check(const schema::SubmissionT& submission);

 private:
  TaskId add_planned_task(const schema::SubmissionT& submission);

  TaskRelations& relations_;
  std::string_view domain_;
  /// Added to the graph only once a search needs them.
  std::vector<const schema::SubmissionT*> unplanned_;
  TaskId next_id_ = first_planned_id;
  std::size_t budget_ = limits::cycle_search_steps_max;
};

}  // namespace waybill
