// Handles an operator's interrupt, resubmit or restart of tasks.
#pragma once

#include "actors/shard/admission/task_replies.hpp"
#include "actors/shard/dependencies/restarter.hpp"
#include "actors/shard/dispatch/attempts.hpp"
#include "actors/shard/dispatch/workflows.hpp"

namespace waybill {

struct OperatorActions {
  const ShardTime& time;
  CommitLog& log;
  TaskTable& tasks;
  TaskLifecycle& lifecycle;
  const Attempts& attempts;
  const Restarter& restarter;
  TaskReplies& replies;
  const Workflows& workflows;

  Reply handle_request(const Request& request, const schema::ActT& act) const;

 private:
  std::optional<RequestError> find_error(const Task& task, const schema::ActT& act) const;
  void execute(ActiveTask& task, const schema::ActT& act, std::string_view by) const;
};

}  // namespace waybill
