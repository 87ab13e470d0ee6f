#include "tools/server/archive/task_matching.hpp"

#include "events/task/task.hpp"

namespace waybill::archive {

bool matches_creation(const TaskFilter& filter, const schema::Event& created,
                      absl::FunctionRef<bool(TaskId)> has_matched) {
  if (filter.document && has_matched(parse_stored_id(created.spec()->resubmitted_from()))) return true;
  const TaskId id = parse_stored_id(created.task());
  const TaskFilter target{.domains = filter.domains, .service = filter.service, .partner = filter.partner};
  return filter.matches(id) && target.matches(get_group_after(created, {}, false)) &&
         filter.matches(id, *created.spec());
}

bool matches_state(const TaskFilter& filter, FrameSource& frames, const TaskState& task) {
  const std::string node(task.attempted ? to_view(read_event(frames, task.id, task.attempted).node()) : "");
  return filter.matches(get_group_after(read_event(frames, task.id, task.last), node, task.was_aborted)) &&
         filter.matches_end_time(task.updated_at) &&
         (!filter.has_failure_fields() || filter.matches_failure(read_failure_message(frames, task)));
}

}  // namespace waybill::archive
