#include "projections/task_status/task_tree.hpp"

#include <functional>
#include <unordered_set>

#include "events/task/task.hpp"

namespace waybill {
namespace {

/// Bounds the cost of one request.
constexpr std::size_t visited_tree_tasks_max = 100'000;

struct TreeNode {
  TaskState task;
  /// 0 for the root.
  std::size_t parent_index = 0;
  std::size_t omitted_child_count = 0;
  bool is_selected = false;
};

/// Returns the whole tree, breadth first. Past the limit, it adds only `task` and its ancestors.
std::vector<TreeNode> traverse_tree(TaskReader& reader, const TaskState& task) {
  std::vector<TreeNode> nodes{{.task = task}};
  std::unordered_set<TaskId> path{task.id};
  while (const auto parent = reader.find_task(
             parse_stored_id(read_event(reader.frames(), task.id, nodes[0].task.created).spec()->parent()))) {
    nodes[0].task = *parent;
    path.insert(parent->id);
  }
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for (const TaskId id : reader.list_children(nodes[index].task.id)) {
      if (nodes.size() >= visited_tree_tasks_max && !path.contains(id)) {
        ++nodes[index].omitted_child_count;
      } else if (const auto child = reader.find_task(id)) {
        nodes.push_back({.task = *child, .parent_index = index});
      }
    }
  }
  return nodes;
}

/// Selects each node that `matches`, with its ancestors, unless they exceed `remaining_count`.
void select_tree_nodes(std::vector<TreeNode>& nodes, std::size_t& remaining_count,
                       const std::function<bool(const TaskState&)>& matches) {
  for (std::size_t index = 0; index < nodes.size() && remaining_count > 0; ++index) {
    if (!matches(nodes[index].task)) continue;
    std::vector<std::size_t> path;
    for (std::size_t next = index; !nodes[next].is_selected && path.size() <= remaining_count;
         next = nodes[next].parent_index) {
      path.push_back(next);
    }
    if (path.size() > remaining_count) continue;
    for (const std::size_t selected : path) nodes[selected].is_selected = true;
    remaining_count -= path.size();
  }
}

}  // namespace

TaskTree read_task_tree(TaskReader& reader, const TaskState& task, std::size_t task_count_max) {
  std::vector<TreeNode> nodes = traverse_tree(reader, task);
  nodes[0].is_selected = true;
  std::size_t remaining_count = task_count_max - 1;
  select_tree_nodes(nodes, remaining_count, [&](const TaskState& other) { return other.id == task.id; });
  select_tree_nodes(nodes, remaining_count, [](const TaskState& other) {
    return other.status == Status::FAILED || other.status == Status::ABORTED;
  });
  select_tree_nodes(nodes, remaining_count, [](const TaskState& other) { return is_active(other.status); });
  select_tree_nodes(nodes, remaining_count, [](const TaskState&) { return true; });

  for (const TreeNode& node : nodes) nodes[node.parent_index].omitted_child_count += !node.is_selected;
  TaskTree tree;
  for (const TreeNode& node : nodes) {
    if (!node.is_selected) continue;
    tree.tasks.push_back(node.task);
    if (node.omitted_child_count) tree.omitted_children.emplace_back(node.task.id, node.omitted_child_count);
  }
  return tree;
}

}  // namespace waybill
