#include "actors/shard/retention/retention.hpp"

#include "actors/shard/retention/redaction_writer.hpp"
#include "events/task/kinds.hpp"
#include "events/task/removal.hpp"
#include "events/task/removal_events.hpp"
#include "events/task/task_frames.hpp"

namespace waybill {
namespace {

Reply make_changed_reply(std::vector<TaskId> ids) {
  std::ranges::sort(ids);
  Reply reply;
  reply.changed = ids.size();
  reply.ids = std::move(ids);
  return reply;
}

}  // namespace

Reply Retention::remove_tasks(const Request& request, const schema::ActT& act,
                              AuditAppender append_audit_record) const {
  Reply reply = make_changed_reply(
      decide_removal(tasks, {.domain = request.domain,
                             .candidates = list_removal_candidates(act),
                             .ended_by = act.ended_by,
                             .now = time.now,
                             .is_dry_run = act.dry_run,
                             .is_referenced = [&](TaskId id) { return relations.is_referenced(id); }}));
  if (act.dry_run) return reply;
  schema::RemovalT removal{
      .at = time.now, .by = request.by, .domain = request.domain, .archive_file = act.archive_file};
  const std::vector<Task> removed = read_tasks(reply.ids);
  for (const Task& task : removed) {
    if (!context.node.journal.has_published(context.id, request.domain, get_commit_number(task.state.last))) {
      throw RequestError(
          ErrorKind::unavailable, "not_published",
          fmt::format("the events of task {} are not on the task topic yet", format_id(task.state.id)));
    }
    add_to_removal(removal, task);
  }
  schema::RedactionT redaction;
  for_each_own_frame(removed, [&](const Frame& frame) { redaction.removed.push_back(frame.extent); });
  append_redaction(log, std::move(redaction), [&] {
    if (!reply.ids.empty()) log.append(FrameKind::removal, removal);
    for (const TaskId id : reply.ids) tasks.remove(id);
    append_audit_record(reply);
  });
  return reply;
}

std::vector<TaskId> Retention::list_removal_candidates(const schema::ActT& act) const {
  if (act.archive_file.empty()) return act.tasks;
  std::vector<TaskId> candidates;
  for (const auto [id, archived_event] : std::views::zip(act.tasks, act.archived_events)) {
    if (const auto state = tasks.find_state(id); state && state->last == archived_event)
      candidates.push_back(id);
  }
  return candidates;
}

Reply Retention::erase_tasks(const Request& request, const schema::ActT& act,
                             AuditAppender append_audit_record) const {
  if (act.archive_erasure) return erase_archived_tasks(request, act, append_audit_record);
  std::vector<TaskId> ids;
  for (const TaskId id : act.tasks) {
    const std::optional<Task> task = tasks.find_task(id);
    if (task && task->domain() == request.domain && check_erase(*task) == Rejection::none) ids.push_back(id);
  }
  Reply reply = make_changed_reply(std::move(ids));
  if (act.dry_run) return reply;
  schema::RedactionT redaction;
  // A format 1 frame has no slot yet, so each frame is listed.
  for_each_own_frame(read_tasks(reply.ids),
                     [&](const Frame& frame) { redaction.erased.push_back(frame.extent.begin()); });
  append_redaction(log, std::move(redaction), [&] {
    for (const TaskId id : reply.ids) lifecycle.erase_task(tasks.activate_existing(id), request.by);
    append_audit_record(reply);
  });
  return reply;
}

Reply Retention::erase_archived_tasks(const Request& request, const schema::ActT& act,
                                      AuditAppender append_audit_record) const {
  schema::RemovalT erasure = *act.archive_erasure;
  Reply reply = make_changed_reply(erasure.tasks);
  if (act.dry_run) return reply;
  erasure.at = time.now;
  erasure.by = request.by;
  erasure.domain = request.domain;
  erasure.is_archive_erasure = true;
  append_redaction(log, {.erased = act.archived_frames, .is_for_archive = true}, [&] {
    if (!erasure.tasks.empty()) log.append(FrameKind::removal, erasure);
    append_audit_record(reply);
  });
  return reply;
}

std::vector<Task> Retention::read_tasks(std::span<const TaskId> ids) const {
  std::vector<Task> found;
  for (const TaskId id : ids) found.push_back(tasks.find_task(id).value());
  return found;
}

void Retention::for_each_own_frame(std::span<const Task> leaving,
                                   absl::FunctionRef<void(const Frame&)> visit) const {
  log.clear_cache();
  SharedPayloads payloads(tasks, index, leaving);
  for (const Task& task : leaving) {
    for_each_task_frame(log, task.state, [&](const Frame& frame, Position payload) {
      if (!payloads.is_shared(task, payload)) visit(frame);
    });
  }
}

}  // namespace waybill
