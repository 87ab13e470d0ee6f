// A ready task's position in dispatch order, and which claims may take it.
#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "events/support/buffers.hpp"
#include "events/task/state.hpp"

namespace waybill {

struct ReadyPosition {
  /// Negated, so that the highest sorts first.
  std::int64_t priority = 0;
  std::uint64_t order = 0;
  TaskId task = 0;

  static ReadyPosition of(const TaskState& task) {
    return {-std::int64_t{task.priority}, task.order, task.id};
  }
  auto operator<=>(const ReadyPosition&) const = default;
};

/// The worker that claims, and its node.
struct Claimant {
  std::string_view node;
  /// Empty if it may also get the tasks that avoid it.
  std::string_view worker;
};

/// The node that must dispatch a job, and the worker that it avoids. Either may be empty.
struct Affinity {
  std::string node, avoided_worker;

  static Affinity of(const schema::TaskSpec& spec) {
    return {std::string(to_view(spec.target_node())), std::string(to_view(spec.avoid_worker()))};
  }
  bool empty() const { return node.empty() && avoided_worker.empty(); }
  bool allows(const Claimant& claimant) const {
    return (node.empty() || node == claimant.node) &&
           (avoided_worker.empty() || avoided_worker != claimant.worker);
  }
  auto operator<=>(const Affinity&) const = default;
};

}  // namespace waybill
