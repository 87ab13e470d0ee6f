#include "events/task/wait_graph.hpp"

#include <algorithm>
#include <deque>
#include <ranges>

#include <fmt/format.h>

#include "events/support/limits.hpp"

// GCC 16 inlines std::generator's operator new but not its operator delete, and then reports a mismatch.
#pragma GCC diagnostic ignored "-Wmismatched-new-delete"

namespace waybill {

/// A depth-first search that follows one edge for each call, so that two searches can alternate.
class WaitGraph::Search {
 public:
  enum class State { running, exhausted, found };
  using EdgeLookup = std::function<Edges(Vertex)>;

  /// Finds only a cycle through `subject`, unless that is 0.
  Search(Edges roots, EdgeLookup list_edges, TaskId subject)
      : list_edges_(std::move(list_edges)), subject_(subject) {
    path_.emplace_back(Vertex{}, std::move(roots));
  }

  State state() const { return state_; }

  void follow_edge() {
    Frame& frame = path_.back();
    if (frame.next == std::default_sentinel) {
      is_on_path_[frame.vertex] = false;
      path_.pop_back();
      if (path_.empty()) state_ = State::exhausted;
      return;
    }
    target_ = *frame.next;
    ++frame.next;
    if (const auto [known, is_first_visit] = is_on_path_.try_emplace(target_, true); is_first_visit) {
      path_.emplace_back(target_, list_edges_(target_));
    } else if (known->second && (!subject_ || target_.first == subject_)) {
      state_ = State::found;
    }
  }

  std::vector<TaskId> get_cycle() const {
    std::vector<TaskId> tasks;
    for (auto frame = std::ranges::find(path_, target_, &Frame::vertex); frame != path_.end(); ++frame) {
      if (frame->vertex.first >= first_dependency_list_id) continue;
      if (tasks.empty() || tasks.back() != frame->vertex.first) tasks.push_back(frame->vertex.first);
    }
    return tasks;
  }

 private:
  struct Frame {
    Frame(Vertex from, Edges out) : vertex(from), edges(std::move(out)), next(edges.begin()) {}
    Vertex vertex;
    Edges edges;
    std::ranges::iterator_t<Edges> next;
  };

  EdgeLookup list_edges_;
  TaskId subject_;
  State state_ = State::running;
  std::deque<Frame> path_;
  /// Has each vertex that was visited.
  absl::flat_hash_map<Vertex, bool> is_on_path_;
  Vertex target_;
};

void WaitGraph::add_task(TaskId task, const WaitNode& node) {
  if (!nodes_.try_emplace(task, Node{node}).second) return;
  if (node.parent) children_.emplace(node.parent, task);
  if (node.key_sequence) positions_.emplace(node.key_sequence, node.mediation_sequence, task);
  if (node.partner_sequence) positions_.emplace(node.partner_sequence, node.order, task);
}

void WaitGraph::remove_task(TaskId task) {
  const auto entry = nodes_.extract(task);
  if (!entry) return;
  const Node& node = entry.mapped();
  children_.erase({node.parent, task});
  positions_.erase({node.key_sequence, node.mediation_sequence, task});
  positions_.erase({node.partner_sequence, node.order, task});
  for (const TaskId dependency : node.dependencies) dependents_.erase({dependency, task});
}

bool WaitGraph::add_dependency(TaskId task, TaskId dependency) {
  if (!dependents_.emplace(dependency, task).second) return false;
  nodes_.at(task).dependencies.push_back(dependency);
  return true;
}

TaskId WaitGraph::pop_dependent(TaskId dependency) {
  const auto wait = dependents_.lower_bound({dependency, 0});
  return wait != dependents_.end() && wait->first == dependency ? dependents_.extract(wait).value().second
                                                                : 0;
}

void WaitGraph::set_ordered(SequenceId partner_sequence, bool is_ordered) {
  if (is_ordered) {
    ordered_sequences_.insert(partner_sequence);
  } else {
    ordered_sequences_.erase(partner_sequence);
  }
}

bool WaitGraph::has_children(TaskId parent) const {
  const auto child = children_.lower_bound({parent, 0});
  return child != children_.end() && child->first == parent;
}

std::generator<TaskId> WaitGraph::list_children(TaskId parent) const {
  return list_paired(children_, parent);
}

std::generator<TaskId> WaitGraph::list_dependents(TaskId dependency) const {
  return list_paired(dependents_, dependency);
}

std::generator<TaskId> WaitGraph::list_paired(const Pairs& pairs, TaskId first) {
  for (auto pair = pairs.lower_bound({first, 0}); pair != pairs.end() && pair->first == first; ++pair)
    co_yield pair->second;
}

std::optional<WaitGraph::SequencePosition> WaitGraph::find_position(TaskId task, const Node& node) const {
  if (ordered_sequences_.contains(node.partner_sequence))
    return SequencePosition{node.partner_sequence, node.order, task};
  return node.key_sequence ? std::optional(SequencePosition{node.key_sequence, node.mediation_sequence, task})
                           : std::nullopt;
}

WaitGraph::Edges WaitGraph::list_awaited(Vertex vertex) const {
  const auto [task, phase] = vertex;
  const auto found = nodes_.find(task);
  if (found == nodes_.end()) co_return;
  const Node& node = found->second;
  if (phase == Phase::end) {
    co_yield {task, Phase::start};
    co_yield {task, Phase::children};
  } else if (phase == Phase::children) {
    for (const TaskId child : list_children(task)) co_yield {child, Phase::end};
  } else {
    for (const TaskId dependency : node.dependencies) {
      if (dependents_.contains({dependency, task})) co_yield {dependency, Phase::end};
    }
    if (node.is_step) co_yield {node.parent, Phase::start};
    if (const auto position = find_position(task, node)) {
      auto ahead = positions_.find(*position);
      if (ahead != positions_.begin() && std::get<0>(*--ahead) == std::get<0>(*position))
        co_yield {std::get<2>(*ahead), Phase::end};
    }
    // At an ordered partner the holder may be further back in the sequence, and keeps the key while its
    // children run.
    if (const TaskId holder = node.key_sequence ? get_key_holder_(node.key_sequence) : 0;
        holder && holder != task)
      co_yield {holder, Phase::children};
  }
}

WaitGraph::Edges WaitGraph::list_waiters(Vertex vertex) const {
  const auto [task, phase] = vertex;
  const auto found = nodes_.find(task);
  if (found == nodes_.end()) co_return;
  const Node& node = found->second;
  const std::optional<SequencePosition> position = find_position(task, node);
  if (phase != Phase::end) co_yield {task, Phase::end};
  if (phase == Phase::start && node.has_steps) {
    for (const TaskId child : list_children(task)) co_yield {child, Phase::start};
  } else if (phase == Phase::children && node.key_sequence && get_key_holder_(node.key_sequence) == task) {
    co_yield {std::get<2>(*positions_.lower_bound({std::get<0>(*position), 0, 0})), Phase::start};
  } else if (phase == Phase::end) {
    co_yield {node.parent, Phase::children};
    for (const TaskId dependent : list_dependents(task)) co_yield {dependent, Phase::start};
    const auto behind = position ? positions_.upper_bound(*position) : positions_.end();
    if (behind != positions_.end() && std::get<0>(*behind) == std::get<0>(*position))
      co_yield {std::get<2>(*behind), Phase::start};
  }
}

/// Whether the parent of `task` already waits for `other`, and not through `task`. Then `other` cannot wait
/// for that parent.
bool WaitGraph::is_awaited_relative(TaskId other, TaskId task) const {
  const TaskId parent = nodes_.at(task).parent;
  for (auto node = nodes_.find(other); node != nodes_.end() && node->first != task;
       node = nodes_.find(node->second.parent)) {
    if (parent && node->second.parent == parent) return true;
  }
  return false;
}

// A cycle shows in both directions, so the cost is that of the smaller one: a long chain ahead of a task
// costs nothing if few tasks wait for it, and the other way round.
CycleSearchResult WaitGraph::find_cycle_through(TaskId task, bool is_new, std::size_t& budget) const {
  const auto list_one = [](Vertex vertex) -> Edges { co_yield vertex; };
  const auto list_none = []() -> Edges { co_return; };
  Search forward(
      list_one({task, Phase::end}),
      [&](Vertex vertex) {
        const bool is_pruned =
            is_new && vertex.second == Phase::end && is_awaited_relative(vertex.first, task);
        return is_pruned ? list_none() : list_awaited(vertex);
      },
      task);
  Search backward(
      list_one({task, Phase::start}), [this](Vertex vertex) { return list_waiters(vertex); }, task);
  for (; forward.state() == Search::State::running; --budget) {
    if (backward.state() == Search::State::exhausted) return {};
    if (!budget) return {.is_over_budget = true};
    forward.follow_edge();
    if (backward.state() == Search::State::running) backward.follow_edge();
  }
  return forward.state() == Search::State::found ? CycleSearchResult{forward.get_cycle()}
                                                 : CycleSearchResult{};
}

CycleSearchResult WaitGraph::find_cycle_at_partner(SequenceId partner_sequence, std::size_t& budget) const {
  const auto list_members = [](const WaitGraph& graph, SequenceId sequence) -> Edges {
    for (auto member = graph.positions_.lower_bound({sequence, 0, 0});
         member != graph.positions_.end() && std::get<0>(*member) == sequence; ++member)
      co_yield {std::get<2>(*member), Phase::end};
  };
  Search search(
      list_members(*this, partner_sequence), [this](Vertex vertex) { return list_awaited(vertex); }, 0);
  for (; search.state() == Search::State::running; --budget) {
    if (!budget) return {.is_over_budget = true};
    search.follow_edge();
  }
  return search.state() == Search::State::found ? CycleSearchResult{search.get_cycle()} : CycleSearchResult{};
}

std::string describe_cycle(const CycleSearchResult& result, TaskId subject) {
  if (result.is_over_budget) {
    return fmt::format(
        "needs more than {} steps to rule out a dependency cycle; try again when fewer tasks wait",
        limits::cycle_search_steps_max);
  }
  if (result.cycle.empty()) return {};
  const auto format_task = [&](TaskId task) {
    if (task == subject) return std::string("this task");
    return task >= first_planned_id ? std::string("another new task") : format_id(task);
  };
  constexpr std::size_t named_tasks_max = 20;
  std::string text =
      "would close a dependency cycle: " + format_task(result.cycle.front()) + " would wait for ";
  for (std::size_t index = 1; index < result.cycle.size(); ++index) {
    const std::size_t remaining = result.cycle.size() - index;
    if (index == named_tasks_max / 2 && remaining > named_tasks_max) {
      const std::size_t skipped = remaining - named_tasks_max / 2;
      text += fmt::format("a chain of {} tasks, which waits for ", skipped);
      index += skipped;
    }
    text += format_task(result.cycle[index]) + ", which waits for ";
  }
  return text + "it";
}

}  // namespace waybill
