// Several tasks in memory, changed only through `decide` and `apply`, for the rules that relate tasks.
#pragma once

#include <map>
#include <ranges>

#include "events/task/decide.hpp"
#include "events/task/defaults.hpp"
#include "events/task/keys.hpp"
#include "events/task/lookup.hpp"
#include "tests/support/fake_frame_source.hpp"
#include "tests/support/spec.hpp"

namespace waybill::test {

class TaskGraphScenario : public TaskLookup, public TaskIndexLookup {
 public:
  TaskId create(const Spec& spec) { return create_from(spec); }
  TaskId create_from(schema::TaskSpecT spec, Position content_at = 0) {
    if (spec.partner.empty()) spec.service = "report";
    fill_defaults(spec, {});
    const TaskId id = allocate_id();
    if (!spec.parent.empty()) execute(parse_id(spec.parent).value(), command::Spawn{id});
    execute(id, command::Create{.id = id,
                                .domain = "default",
                                .spec = std::make_unique<schema::TaskSpecT>(std::move(spec)),
                                .content_at = content_at});
    return id;
  }
  TaskId allocate_id() { return last_id_ += 64; }

  /// Throws the RequestError for a rejection.
  void execute(TaskId id, Command command) {
    Task& task = tasks_[id];
    schema::EventT event;
    if (const Rejection rejection = decide(task, command, context, event); rejection != Rejection::none)
      throw make_rejection_error(rejection, task);
    if (!event.seq) return;
    const std::string bytes = pack(event);
    if (event.type == EventType::Created) task.created = bytes;
    apply(task.state, get_root<schema::Event>(bytes),
          frames_.add_frame(FrameKind::event, bytes, task.state.last));
  }
  void succeed(TaskId id) { run_attempt(id, schema::ReportStatus::success); }
  void fail(TaskId id) { run_attempt(id, schema::ReportStatus::fail); }
  void restart(TaskId id) {
    execute(id, command::Restart{.force = true, .mediation_sequence = allocate_id()});
  }

  const Task& get_task(TaskId id) const { return tasks_.at(id); }
  const TaskState& get_state(TaskId id) const { return get_task(id).state; }

  std::optional<Task> find_task(TaskId id) const override {
    return tasks_.contains(id) ? std::optional(get_task(id)) : std::nullopt;
  }
  std::optional<TaskState> find_state(TaskId id) const override {
    return find_task(id).transform([](const Task& task) { return task.state; });
  }
  FakeFrameSource& frames() const override { return frames_; }

  TaskId find_by_key(const std::string& scoped_key) const override {
    return find_newest([&](const schema::TaskSpec& spec) {
      return scoped_key == make_scoped_key("default", to_view(spec.partner()), to_view(spec.mediation_key()),
                                           to_view(spec.idempotency_key()));
    });
  }
  TaskId find_by_document(std::string_view, std::string_view document, TaskId before) const override {
    return find_newest(
        [&](const schema::TaskSpec& spec) {
          return spec.document() && to_view(spec.document()->id()) == document;
        },
        before);
  }
  std::vector<TaskId> list_children(TaskId parent) const override {
    std::vector<TaskId> children;
    for (const auto& [id, task] : tasks_) {
      if (parse_stored_id(task.spec().parent()) == parent) children.push_back(id);
    }
    return children;
  }

  CommandContext context{.now = 1'000'000};

 private:
  void run_attempt(TaskId id, schema::ReportStatus result) {
    execute(id, command::Attempt{.worker = "worker"});
    execute(id, command::CompleteAttempt{.result = result, .may_retry = false});
  }
  template <class Predicate>
  TaskId find_newest(Predicate matches, TaskId before = task_id_end) const {
    for (const auto& [id, task] : tasks_ | std::views::reverse) {
      if (id < before && matches(task.spec())) return id;
    }
    return 0;
  }

  std::map<TaskId, Task> tasks_;
  mutable FakeFrameSource frames_;
  TaskId last_id_ = 0;
};

}  // namespace waybill::test
