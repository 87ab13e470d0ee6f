#include "tests/simulation/simulated_views.hpp"

namespace waybill::simulation {

class SimulatedViews::Connection final : public StateStore {
 public:
  Connection(const SimulatedViews& views, ShardId shard)
      : views_(views), world_(views.world_), history_(views.history_), shard_(shard) {}

  CommitNumber get_applied_commit() const override {
    views_.journal_.check_readable(shard_);
    return views_.written_[shard_];
  }
  std::size_t lag_bytes() const override { return world_.faults.view_lag_bytes; }

  void for_each_entity(const std::function<void(Entity)>& visit) override;
  void for_each_unfinished(const std::function<void(const QueueKey&, const TaskState&)>& visit) override;
  void for_each_counted_start(Timestamp now,
                              const std::function<void(const QueueKey&, Timestamp)>& visit) override;

  std::optional<TaskState> find_task(TaskId id) override;
  TaskId find_task_with_key(std::string_view key) override;
  TaskId find_task_with_document(std::string_view domain, std::string_view document, TaskId before) override;
  /// The simulated payloads are small, so each is in the commit of its event.
  std::vector<Position> list_unreferenced_payloads() override { return {}; }
  std::vector<TaskId> list_children(TaskId parent) override;
  std::vector<TaskId> list_failed_by(TaskId cause) override;
  std::vector<TaskId> list_obsolete_failures() override;
  std::optional<AcknowledgementEntry> find_acknowledgement_entry(
      AcknowledgementEntry bound, std::uint64_t last_key, Direction direction,
      const std::function<bool(TaskId)>& is_skipped) override;
  void end_read_transaction() override {}

 private:
  /// Returns null for a task of another shard.
  const TaskState* get_visible_state(const TaskRecord& task) const;
  /// Returns the FAILED tasks whose `failed_by` satisfies `matches`.
  std::vector<TaskId> list_failures(const std::function<bool(TaskId cause)>& matches) const;
  TaskId find_newest(const std::function<bool(const TaskRecord&)>& matches) const;

  const SimulatedViews& views_;
  World& world_;
  const History& history_;
  const ShardId shard_;
};

SimulatedViews::SimulatedViews(World& world, const History& history, const SimulatedJournal& journal,
                               const bool& is_crashed)
    : world_(world),
      history_(history),
      journal_(journal),
      is_crashed_(is_crashed),
      written_(journal.shard_count()) {
  fold();
}

void SimulatedViews::fold() {
  is_fold_scheduled_ = false;
  if (world_.faults.view_lag_bytes) return;
  for (ShardId shard = 0; shard < written_.size(); ++shard)
    written_[shard] = journal_.get_mirrored_count(shard);
}

void SimulatedViews::enqueue_commit(CommitPtr) {
  if (!std::exchange(is_fold_scheduled_, true))
    world_.schedule_timer(world_.random_choice({0, 0, 5, 500}), [this] { fold(); }, &is_crashed_);
}

void SimulatedViews::catch_up(ShardId, std::function<void()> done) {
  const auto finish = [this, done = std::move(done)] {
    fold();
    done();
  };
  world_.schedule_work(world_.random_latency(), finish, &is_crashed_);
}

std::unique_ptr<StateStore> SimulatedViews::open_state_store(ShardId shard) {
  journal_.check_readable(shard);
  return std::make_unique<Connection>(*this, shard);
}

const TaskState* SimulatedViews::Connection::get_visible_state(const TaskRecord& task) const {
  return get_task_shard(task.state.id) == shard_ ? task.get_state_at(get_applied_commit()) : nullptr;
}

void SimulatedViews::Connection::for_each_entity(const std::function<void(Entity)>& visit) {
  for (const auto& [key, record] : history_.entities) {
    if (record.shard != shard_) continue;
    const Entity* visible_version = nullptr;
    for (const auto& [commit, version] : record.versions) {
      if (commit <= get_applied_commit()) visible_version = version.get();
    }
    if (!visible_version) continue;
    Entity entity = *visible_version;
    if (world_.bug == PlantedBug::loses_holds) entity.runtime_state->held = false;
    visit(std::move(entity));
  }
}

void SimulatedViews::Connection::for_each_unfinished(
    const std::function<void(const QueueKey&, const TaskState&)>& visit) {
  for (const auto& [key, queue] : history_.queues) {
    if (queue.shard != shard_) continue;
    for (const TaskRecord* task : queue.tasks) {
      const TaskState* state = get_visible_state(*task);
      if (!state || is_final(state->status)) continue;
      if (world_.bug == PlantedBug::loses_waiting_jobs && state->status == Status::PENDING &&
          !task->is_delivery() && !state->has_constraints) {
        continue;
      }
      visit(queue.name, *state);
    }
  }
}

void SimulatedViews::Connection::for_each_counted_start(
    Timestamp now, const std::function<void(const QueueKey&, Timestamp)>& visit) {
  for (const auto& [key, queue] : history_.queues) {
    if (queue.shard != shard_ || world_.bug == PlantedBug::loses_rate_windows) continue;
    for (const QueueRecord::Start& start : queue.starts) {
      if (start.commit <= get_applied_commit() && start.counted_until > now)
        visit(queue.name, start.counted_until);
    }
  }
}

std::optional<TaskState> SimulatedViews::Connection::find_task(TaskId id) {
  const auto found = history_.tasks.find(id);
  const TaskState* state = found == history_.tasks.end() ? nullptr : get_visible_state(found->second);
  return state ? std::optional(*state) : std::nullopt;
}

TaskId SimulatedViews::Connection::find_newest(const std::function<bool(const TaskRecord&)>& matches) const {
  for (auto task = history_.tasks.rbegin(); task != history_.tasks.rend(); ++task) {
    const TaskState* state = matches(task->second) ? get_visible_state(task->second) : nullptr;
    if (state && !state->is_erased) return task->first;
  }
  return 0;
}

TaskId SimulatedViews::Connection::find_task_with_key(std::string_view key) {
  if (world_.bug == PlantedBug::loses_idempotency_keys) return 0;
  return find_newest([&](const TaskRecord& task) { return task.idempotency_key == key; });
}

TaskId SimulatedViews::Connection::find_task_with_document(std::string_view domain, std::string_view document,
                                                           TaskId before) {
  return find_newest([&](const TaskRecord& task) {
    return task.state.id < before && task.domain() == domain && task.spec().document() &&
           to_view(task.spec().document()->id()) == document;
  });
}

std::vector<TaskId> SimulatedViews::Connection::list_children(TaskId parent) {
  std::vector<TaskId> ids;
  const auto found = history_.tasks.find(parent);
  if (found == history_.tasks.end()) return ids;
  for (const TaskRecord* child : found->second.children) {
    if (get_visible_state(*child)) ids.push_back(child->state.id);
  }
  return ids;
}

std::vector<TaskId> SimulatedViews::Connection::list_failures(
    const std::function<bool(TaskId)>& matches) const {
  std::vector<TaskId> ids;
  for (const auto& [id, task] : history_.tasks) {
    const TaskState* state = get_visible_state(task);
    if (!state || state->status != Status::FAILED) continue;
    const Frame failed = read_frame_from(history_.commits[get_task_shard(id)], state->last);
    if (const TaskId cause = parse_stored_id(get_root<schema::Event>(failed.body).failed_by());
        cause && matches(cause))
      ids.push_back(id);
  }
  return ids;
}

std::vector<TaskId> SimulatedViews::Connection::list_failed_by(TaskId cause) {
  return list_failures([&](TaskId other) { return other == cause; });
}

std::vector<TaskId> SimulatedViews::Connection::list_obsolete_failures() {
  return list_failures([&](TaskId cause) {
    const TaskState* state = get_visible_state(history_.tasks.at(cause));
    return state && !has_failed(*state);
  });
}

std::optional<AcknowledgementEntry> SimulatedViews::Connection::find_acknowledgement_entry(
    AcknowledgementEntry bound, std::uint64_t last_key, Direction direction,
    const std::function<bool(TaskId)>& is_skipped) {
  const auto precedes = [&](AcknowledgementEntry left, AcknowledgementEntry right) {
    return direction == Direction::ascending ? left < right : right < left;
  };
  std::optional<AcknowledgementEntry> nearest;
  for (const auto& [id, task] : history_.tasks) {
    const TaskState* state = get_visible_state(task);
    if (!state || state->acknowledgement == AcknowledgementStatus::none || is_skipped(id)) continue;
    const Frame last = read_frame_from(history_.commits[shard_], state->last);
    for (const std::uint64_t key : unpack<schema::Event>(last.body).tracking_keys) {
      if (precedes({last_key}, {key})) continue;
      if (precedes(bound, {key, id}) && (!nearest || precedes({key, id}, *nearest))) nearest = {key, id};
    }
  }
  return nearest;
}

}  // namespace waybill::simulation
