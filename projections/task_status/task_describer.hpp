// Describes tasks from the views, with what each waits for.
#pragma once

#include <map>

#include "events/task/waits.hpp"
#include "projections/task_status/task_reader.hpp"

namespace waybill {

/// Create one per query. It caches partners and queues, because the tasks of a page often share them.
class TaskDescriber final : private WaitSource {
 public:
  explicit TaskDescriber(TaskReader& reader) : reader_(reader) {}

  /// Omits an input or output larger than `value_bytes_max`.
  schema::TaskDetailT describe(const TaskState& task, std::size_t value_bytes_max);

 private:
  /// Domain and name.
  using Key = std::pair<std::string, std::string>;

  std::optional<TaskState> find_current_task(TaskId id) override;
  std::vector<TaskId> list_unfinished_children(TaskId parent, std::size_t limit) override;
  TaskId find_first_for_key(SequenceId key) override { return reader_.find_first_in_sequence(key); }
  TaskId find_first_at_ordered_partner(const std::string& domain, const std::string& partner) override;
  const Entity* find_partner(const std::string& domain, const std::string& name) override {
    return find_entity(EntityType::partner, domain, name);
  }
  const Entity* find_queue(const std::string& domain, const std::string& name) override {
    return find_entity(EntityType::queue, domain, name);
  }
  const Entity* find_entity(EntityType type, const std::string& domain, const std::string& name);

  TaskReader& reader_;
  std::map<Key, TaskId> first_by_partner_;
  std::map<std::pair<EntityType, Key>, std::optional<Entity>> entities_;
};

}  // namespace waybill
