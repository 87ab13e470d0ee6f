// One slice of a cleanup or an erasure: removes or erases those of the named tasks that the rules allow.
#pragma once

#include "actors/shard/state/task_index.hpp"
#include "actors/shard/state/task_lifecycle.hpp"

namespace waybill {

/// Each method calls `append_audit_record`, with the reply, in the commit that makes the change.
struct Retention {
  using AuditAppender = absl::FunctionRef<void(Reply&)>;

  const ShardContext& context;
  const ShardTime& time;
  CommitLog& log;
  TaskTable& tasks;
  const TaskIndex& index;
  const TaskRelations& relations;
  TaskLifecycle& lifecycle;

  Reply remove_tasks(const Request& request, const schema::ActT& act,
                     AuditAppender append_audit_record) const;
  Reply erase_tasks(const Request& request, const schema::ActT& act, AuditAppender append_audit_record) const;

 private:
  Reply erase_archived_tasks(const Request& request, const schema::ActT& act,
                             AuditAppender append_audit_record) const;
  std::vector<TaskId> list_removal_candidates(const schema::ActT& act) const;
  std::vector<Task> read_tasks(std::span<const TaskId> ids) const;
  /// Skips the payloads that other tasks need.
  void for_each_own_frame(std::span<const Task> leaving, absl::FunctionRef<void(const Frame&)> visit) const;
};

}  // namespace waybill
