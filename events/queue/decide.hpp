// The rules for delivery queues. `apply` in events/entity/entity.hpp folds the changes.
#pragma once

#include <optional>
#include <variant>

#include "events/entity/entity.hpp"
#include "events/task/task.hpp"

namespace waybill {
namespace queue_command {

struct StartDrain {
  /// The journal's end. Tasks that are created or attempted from here on are not part of the drain.
  Position from = 0;
  /// The queue's cron has started it, so the next drain is planned.
  bool is_scheduled = false;
  std::string idempotency_key = {};
};

struct CountOutcomes {
  std::uint64_t succeeded = 0, failed = 0;
  std::uint32_t skipped_partners = 0;
};

struct FinishDrain {};

/// Holds the queue if this machine lacks its time zone, and releases it once it has.
struct CheckSettings {};

}  // namespace queue_command

using QueueCommand = std::variant<queue_command::StartDrain, queue_command::CountOutcomes,
                                  queue_command::FinishDrain, queue_command::CheckSettings>;

/// Returns nothing if the command changes nothing.
std::optional<EntityChange> decide_queue(const Entity& queue, const QueueCommand& command,
                                         const ChangeContext& context);

/// These two throw a RequestError. `current` is null for a new queue. `partner` names one that has the queue,
/// or is empty.
EntityChange decide_queue_put(const Entity* current, Entity requested, const ChangeContext& context);
EntityChange decide_queue_removal(const Entity& queue, std::string_view partner,
                                  const ChangeContext& context);

/// Whether the drain in progress still has to attempt the task. It ignores a retry wait, but not a requested
/// start time.
bool belongs_to_drain(FrameSource& frames, const Entity& queue, const TaskState& task, Timestamp now);
/// Whether the task existed when the drain in progress began, and has had no attempt since.
bool is_missed_by_drain(const Entity& queue, const TaskState& task);

}  // namespace waybill
