// Makes a task for each subscriber of a message. The tasks share one copy of its document.
#pragma once

#include <span>
#include <vector>

#include "actors/shard/admission/task_creator.hpp"
#include "actors/shard/state/subscribers.hpp"

namespace waybill {

struct Publisher {
  const ShardTime& time;
  CommitLog& log;
  TaskTable& tasks;
  const TaskIndex& index;
  const Subscribers& subscribers;
  Uploads& uploads;
  const TaskCreator& creator;

  /// `message` is as in schema::Publish. Replies with `ids` and `document`, or throws a RequestError before
  /// it writes. The tasks may take several commits. A repeat with the same `idempotency_key` creates only
  /// those that a crash prevented.
  Reply publish_message(std::string_view domain, schema::SubmissionT& message, std::string_view by) const;

  /// What it writes shares the commit of the subscriber's task.
  using RecipientHandler = std::function<void(const Subscriber&)>;
  /// For a caller that stores its own progress. Creates a task for each subscriber after `cursor`, which may
  /// be null, and returns their number. Only the document's id is derived from the `idempotency_key`.
  std::size_t resume_message(std::string_view domain, schema::SubmissionT& message, std::string_view by,
                             const schema::FanOutCursorT* cursor, const RecipientHandler& on_created) const;

  /// For a message whose document has an id. Returns an id for each of `recipients`, which are sorted.
  std::vector<TaskId> create_tasks(std::string_view domain, schema::SubmissionT& message,
                                   std::span<const Subscriber> recipients, std::string_view by,
                                   const RecipientHandler& on_created = {}) const;

 private:
  /// Newest first. If `is_id_derived`, any other message with the document's id has reused the key.
  std::vector<Task> list_published_tasks(std::string_view domain, const schema::TaskSpecT& spec,
                                         bool is_id_derived) const;
};

}  // namespace waybill
