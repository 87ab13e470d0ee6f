// Which unfinished tasks wait for which, and whether those waits form a cycle.
#pragma once

#include <functional>
#include <generator>
#include <optional>
#include <tuple>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "events/commit/ids.hpp"
#include "events/task/keys.hpp"

namespace waybill {

/// What makes a task wait, apart from `after`. A sequence is 0 if the task is in none.
struct WaitNode {
  TaskId parent = 0;
  bool is_step = false;
  bool has_steps = false;
  SequenceId key_sequence = 0;
  std::uint64_t mediation_sequence = 0;
  SequenceId partner_sequence = 0;
  std::uint64_t order = 0;
};

struct CycleSearchResult {
  /// Each waits for the next, and the last for the first. Empty if no cycle was found.
  std::vector<TaskId> cycle;
  /// The search used up its budget, so there may be a cycle.
  bool is_over_budget = false;
};

/// Ids from here on stand for tasks that are not created yet.
inline constexpr TaskId first_planned_id = TaskId{1} << 63;
/// Ids from here on stand for lists of dependencies that several tasks share. A reported cycle omits them.
inline constexpr TaskId first_dependency_list_id = TaskId{3} << 62;

/// The end of a sentence that says why the waits must be refused, or an empty string. It calls `subject`
/// "this task".
std::string describe_cycle(const CycleSearchResult& result, TaskId subject);

/// It needs only the tasks that have a parent, children, dependencies or dependents. Any other task in a
/// sequence passes a wait on unchanged, so a backlog of those costs a search nothing.
class WaitGraph {
 public:
  /// Returns the task that has the sequence's mediation key, or 0.
  using KeyHolderLookup = std::function<TaskId(SequenceId)>;
  explicit WaitGraph(KeyHolderLookup get_key_holder) : get_key_holder_(std::move(get_key_holder)) {}

  bool contains(TaskId task) const { return nodes_.contains(task); }
  /// Does nothing if it has the task.
  void add_task(TaskId task, const WaitNode& node);
  /// The task's children and dependents keep their waits.
  void remove_task(TaskId task);
  /// It must have `task`. Returns false if it had this wait already.
  bool add_dependency(TaskId task, TaskId dependency);
  /// Removes one wait for `dependency`, and returns the task that had it. 0 if there is none.
  TaskId pop_dependent(TaskId dependency);
  void set_ordered(SequenceId partner_sequence, bool is_ordered);

  bool has_children(TaskId parent) const;
  std::generator<TaskId> list_children(TaskId parent) const;
  std::generator<TaskId> list_dependents(TaskId dependency) const;

  /// Each wait that these two follow takes one from `budget`. `is_new` says that nothing but its parent waits
  /// for the task, which shortens the search.
  CycleSearchResult find_cycle_through(TaskId task, bool is_new, std::size_t& budget) const;
  CycleSearchResult find_cycle_at_partner(SequenceId partner_sequence, std::size_t& budget) const;

 private:
  /// A task's end waits for its start and for its children. Its steps wait only for its start.
  enum class Phase : std::uint8_t { start, children, end };
  using Vertex = std::pair<TaskId, Phase>;
  using Edges = std::generator<Vertex>;
  using Pairs = absl::btree_set<std::pair<TaskId, TaskId>>;
  /// Sequence, position and task.
  using SequencePosition = std::tuple<SequenceId, std::uint64_t, TaskId>;
  struct Node : WaitNode {
    /// Includes those that have ended.
    std::vector<TaskId> dependencies;
  };
  class Search;

  static std::generator<TaskId> list_paired(const Pairs& pairs, TaskId first);
  Edges list_awaited(Vertex vertex) const;
  /// A superset of the reverse of `list_awaited`.
  Edges list_waiters(Vertex vertex) const;
  /// In the sequence that decides when the task may start: an ordered partner's, or else its key's.
  std::optional<SequencePosition> find_position(TaskId task, const Node& node) const;
  bool is_awaited_relative(TaskId other, TaskId task) const;

  KeyHolderLookup get_key_holder_;
  absl::flat_hash_map<TaskId, Node> nodes_;
  /// Parent and child; dependency and dependent.
  Pairs children_, dependents_;
  absl::btree_set<SequencePosition> positions_;
  absl::flat_hash_set<SequenceId> ordered_sequences_;
};

}  // namespace waybill
