// A schedule's state machine. Each `decide` returns the change to record, or nullopt if nothing changes, or
// throws a RequestError. `apply` in events/entity/entity.hpp folds the changes.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "events/entity/entity.hpp"
#include "events/support/time.hpp"

namespace waybill {

inline constexpr std::string_view any_node = "$any";
inline constexpr std::string_view all_nodes = "$all";

enum class ScheduleState { active, running, suspended, expired };

ScheduleState get_schedule_state(const Entity& schedule, bool last_task_unfinished);
/// The state of a `$all` schedule.
ScheduleState aggregate_child_states(const Entity& parent, std::span<const ScheduleState> children);

inline bool is_parent(const Entity& schedule) { return schedule.schedule->target == all_nodes; }
inline bool is_child(const Entity& schedule) { return !schedule.schedule->parent.empty(); }
/// The node that its tasks are for, by name or as host:port. Empty if it names none.
std::string_view get_named_target(const Entity& schedule);
/// `address` is the node's host:port. Its name also matches its host, and `localhost` matches loopback.
bool matches_node(std::string_view target, std::string_view node, std::string_view address);

/// These throw the RequestError that a put would, independent of stored state.
void check_schedule_name(const Entity& schedule);
void check_schedule(const schema::ScheduleT& settings);

/// `current` is null for a new schedule.
std::optional<EntityChange> decide_put(const Entity* current, Entity requested, const std::string& by,
                                       Timestamp now);
std::optional<EntityChange> decide_suspend(const Entity& schedule, const std::string& by, Timestamp now);
std::optional<EntityChange> decide_resume(const Entity& schedule, const std::string& by, Timestamp now);

/// Makes the node's child match its parent. `current` is null for a new child. Unless `is_parent_just_put`,
/// the child has no due time before now.
std::optional<EntityChange> decide_child(const Entity& parent, const Entity* current, const std::string& node,
                                         bool is_parent_just_put, const std::string& by, Timestamp now);

/// Sets when it next runs, or that it has expired. A suspended schedule has no next run.
void set_next_run(EntityState& state, std::optional<Timestamp> next);

}  // namespace waybill
