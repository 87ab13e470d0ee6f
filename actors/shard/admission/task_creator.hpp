// Turns a valid submission into a task: fills in its defaults, stores its payloads, and creates it with its
// steps.
#pragma once

#include "actors/shard/retention/uploads.hpp"
#include "actors/shard/state/task_lifecycle.hpp"
#include "events/task/validation.hpp"

namespace waybill {

struct TaskCreator {
  const NodeSettings& settings;
  const ShardTime& time;
  CommitLog& log;
  TaskTable& tasks;
  const TaskIndex& index;
  DispatchQueues& queues;
  TaskLifecycle& lifecycle;
  Uploads& uploads;

  /// `domain` outlives the validator.
  SubmissionValidator make_validator(std::string_view domain) const;
  /// What it writes shares the commit of the task's Created.
  using CreationHandler = std::function<void(TaskId)>;
  /// For a submission that `validator` has accepted.
  TaskId create_task(const SubmissionValidator& validator, std::string_view domain,
                     schema::SubmissionT& submission, std::string_view by,
                     const CreationHandler& on_created = {}) const;

  /// By document id, content that is stored already, and needs no lookup.
  using StoredDocuments = absl::flat_hash_map<std::string, Position>;
  /// For one of several tasks that share `documents`.
  TaskId create_task(const SubmissionValidator& validator, std::string_view domain,
                     schema::SubmissionT& submission, std::string_view by, StoredDocuments& documents,
                     const CreationHandler& on_created = {}) const;

  /// Fills in the defaults and stores the payloads, but creates no task.
  command::Create prepare_task(const SubmissionValidator& validator, std::string_view domain,
                               schema::SubmissionT& submission, StoredDocuments& documents) const;

 private:
  Position store_content(const SubmissionValidator& validator, schema::SubmissionT& submission) const;
  void create_under_parent(command::Create create, std::string_view by) const;
};

}  // namespace waybill
