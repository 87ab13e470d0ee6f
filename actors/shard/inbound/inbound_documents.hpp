// Stores each document that a partner has sent as an inbound task, and publishes it.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "actors/shard/acknowledgements/acknowledgement_tracker.hpp"
#include "actors/shard/admission/task_replies.hpp"
#include "actors/shard/messages/publisher.hpp"

namespace waybill {

/// A task's Created, its message and its end may take several commits. So a task is unfinished exactly if a
/// crash may have left its message incomplete.
struct InboundDocuments {
  const NodeSettings& settings;
  CommitLog& log;
  TaskTable& tasks;
  const TaskIndex& index;
  const DispatchQueues& queues;
  TaskLifecycle& lifecycle;
  Uploads& uploads;
  const TaskCreator& creator;
  TaskReplies& replies;
  const Publisher& publisher;
  AcknowledgementTracker& acknowledgements;
  /// The inbound tasks that were unfinished when the shard was loaded.
  std::vector<TaskId> unfinished_tasks = {};
  /// The replies for which `is_waiting_for_match` holds, oldest first.
  std::deque<std::pair<ReplyHandler, Reply>> waiting_replies = {};

  Reply handle_request(const Request& request, schema::ReceiveT& receive) const;
  /// Whether `reply`, from `handle_request`, must wait until its document's acknowledgements are matched.
  bool is_waiting_for_match(const Reply& reply) const;
  /// Passes the replies that no longer wait to the commit log.
  void complete_waiting_replies();
  /// Call it before any request, since no other component can handle an unfinished inbound task.
  void complete_unfinished_tasks();

 private:
  /// The inbound task that has the document, and then its subscribers' tasks. Empty if there is none.
  std::vector<TaskId> list_document_tasks(std::string_view domain, std::string_view document) const;
  void create_task(const Request& request, schema::ReceiveT& receive) const;
  /// Repeated after a crash, so every step is idempotent.
  void complete_task(const Task& inbound) const;
};

}  // namespace waybill
