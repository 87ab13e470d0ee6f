// Describes a task for a reply, from the shard's memory.
#pragma once

#include "actors/shard/dispatch/delivery_queues.hpp"
#include "actors/shard/dispatch/dispatch_waits.hpp"
#include "actors/shard/state/task_relations.hpp"
#include "events/task/waits.hpp"

namespace waybill {

class TaskReplies final : private WaitSource {
 public:
  TaskReplies(const ShardTime& time, const TaskLookup& tasks, const TaskRelations& relations,
              const DispatchQueues& queues, const DeliveryQueues& delivery_queues,
              const DispatchWaits& dispatch_waits)
      : time_(time),
        tasks_(tasks),
        relations_(relations),
        queues_(queues),
        delivery_queues_(delivery_queues),
        dispatch_waits_(dispatch_waits) {}

  /// `is_new_document` says that no other task can have its document yet.
  std::unique_ptr<schema::TaskDetailT> describe(const TaskState& task, bool is_new_document);

 private:
  std::optional<TaskState> find_current_task(TaskId id) override { return tasks_.follow_successors(id); }
  std::vector<TaskId> list_unfinished_children(TaskId parent, std::size_t limit) override;
  TaskId find_first_for_key(SequenceId key) override { return relations_.get_first_for_key(key); }
  TaskId find_first_at_ordered_partner(const std::string& domain, const std::string& partner) override;
  const Entity* find_partner(const std::string& domain, const std::string& name) override {
    const DispatchQueue* queue = queues_.find_partner(domain, name);
    return queue ? &queue->partner->entity : nullptr;
  }
  const Entity* find_queue(const std::string& domain, const std::string& name) override {
    return delivery_queues_.find(domain, name);
  }

  const ShardTime& time_;
  const TaskLookup& tasks_;
  const TaskRelations& relations_;
  const DispatchQueues& queues_;
  const DeliveryQueues& delivery_queues_;
  const DispatchWaits& dispatch_waits_;
};

}  // namespace waybill
