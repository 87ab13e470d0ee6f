// Checks that each commit is a valid successor of the history before it.
#pragma once

#include <set>

#include "actors/settings.hpp"
#include "tests/simulation/history.hpp"
#include "tests/simulation/world.hpp"

namespace waybill::simulation {

class JournalAudit {
 public:
  JournalAudit(World& world, History& history, const NodeSettings& settings)
      : world_(world), history_(history), settings_(settings) {}

  /// Checks each frame of `commit` and appends it to the history.
  void store(const CommitPtr& commit);

  /// Whether any event or change has this `by`. Each simulated request has a unique `by`.
  bool has_written(const std::string& by) const { return authors_.contains(by); }
  /// Fails the simulation if any past or future event or change has this `by`.
  void forbid(const std::string& by);

 private:
  void record_author(std::string_view by);
  void check_event(const schema::Event& event, Position previous);
  void check_creation(const TaskRecord& task);
  void check_start(const TaskRecord& task, const schema::Event& event);
  void check_limits(const TaskRecord& task, const schema::Event& event);
  void check_outcome(const TaskRecord& task, const schema::Event& event);
  /// Follows the fold of the task's last event.
  void check_workflow_event(TaskRecord& task, const schema::Event& event);
  void check_admission(const TaskRecord& task);
  void check_removal(const TaskRecord& task);
  void check_redacted_frames(ShardId shard);

  World& world_;
  History& history_;
  const NodeSettings& settings_;
  std::set<std::string, std::less<>> authors_, forbidden_;
  /// Domain, schedule and due time.
  std::set<std::tuple<std::string_view, std::string_view, Timestamp>> runs_;
  /// Successor ids that the current commit references and has not yet created.
  std::set<TaskId> successors_;
  std::map<ShardId, std::vector<PositionRange>> redacted_;
};

}  // namespace waybill::simulation
