// Handles a Submit: validates every submission, and then creates their tasks.
#pragma once

#include "actors/shard/admission/task_creator.hpp"
#include "actors/shard/admission/task_replies.hpp"
#include "actors/shard/dependencies/restarter.hpp"
#include "actors/shard/dispatch/workflows.hpp"

namespace waybill {

struct Submissions {
  TaskTable& tasks;
  TaskRelations& relations;
  Uploads& uploads;
  const TaskCreator& creator;
  const Restarter& restarter;
  TaskReplies& replies;
  const Workflows& workflows;

  Reply handle_request(const Request& request, schema::SubmitT& submit) const;

 private:
  void handle_repeat(const Task& existing, std::string_view by) const;
  /// Returns, for each submission, whether it is new and not a repeat.
  std::vector<bool> validate_all(SubmissionValidator& validator, std::string_view domain,
                                 schema::SubmitT& submit) const;
};

}  // namespace waybill
