// Which task a dispatch queue starts next.
#pragma once

#include "actors/shard/state/dispatch_queues.hpp"
#include "actors/shard/state/task_table.hpp"

namespace waybill {

/// Ignores the queue's limits and its hold. An ordered partner starts only its first unfinished task.
inline std::optional<ReadyPosition> find_next_task(const TaskLookup& tasks, const DispatchQueue& queue,
                                                   const Claimant& claimant) {
  if (!queue.is_ordered() || queue.ready.empty()) return queue.ready.find_first(claimant);
  const TaskId first = queue.partner->get_first_task();
  std::optional<ReadyPosition> position;
  skip_if_corrupt(first, [&] {
    const TaskState task = tasks.find_state(first).value();
    if (queue.ready.contains(task)) position = ReadyPosition::of(task);
  });
  return position;
}

}  // namespace waybill
