// The key by which the views count and index tasks.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include "events/task/state.hpp"
#include "projections/long_running/long_running_view.hpp"

namespace waybill {

/// The fields that a group-only TaskFilter can test. It does not own its strings.
struct TaskGroup {
  std::string_view domain, service, partner;
  /// The queue of the latest event, and the node of the latest Attempted.
  std::string_view queue, node;
  Status status = Status::NEW;
  RunState run_state = RunState::QUEUED;
  bool long_running = false;
  bool was_aborted = false;
  bool is_inbound = false;
  AcknowledgementStatus acknowledgement = AcknowledgementStatus::none;

  bool operator==(const TaskGroup&) const = default;

  template <class Hasher>
  friend Hasher AbslHashValue(Hasher hasher, const TaskGroup& group) {
    return Hasher::combine(std::move(hasher), group.domain, group.service, group.partner, group.queue,
                           group.node, group.status, group.run_state, group.long_running, group.was_aborted,
                           group.is_inbound, group.acknowledgement);
  }
};

/// Returns a task's group after `event`. Events do not repeat `node` and `was_aborted`, so pass their
/// previous values.
TaskGroup get_group_after(const schema::Event& event, std::string_view node, bool was_aborted);

using GroupPredicate = std::function<bool(const TaskGroup&)>;

/// Receives a group and its number of matching tasks. The group is valid only during the call.
using GroupVisitor = std::function<void(const TaskGroup&, std::int64_t count)>;

class StatusCounts {
 public:
  std::int64_t& operator[](Status status) { return counts_[static_cast<std::size_t>(status)]; }
  std::int64_t operator[](Status status) const { return counts_[static_cast<std::size_t>(status)]; }

 private:
  std::array<std::int64_t, static_cast<std::size_t>(Status::MAX) + 1> counts_{};
};

/// Returns the later of the task's last update and its due time.
constexpr Timestamp get_waiting_since(const TaskState& task) {
  return task.next_attempt_at > task.updated_at ? task.next_attempt_at : task.updated_at;
}

}  // namespace waybill
