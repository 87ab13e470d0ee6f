#include "actors/shard/admission/submissions.hpp"

#include <fmt/format.h>

#include "actors/shard/admission/cycle_check.hpp"
#include "events/task/restarts.hpp"

namespace waybill {
namespace {

/// A larger batch passivates each task at once, so that the next actor reuses memory in the CPU cache. A
/// smaller one keeps its actors for the attempts that may start in the same commit.
constexpr std::size_t active_batch_tasks_max = 64;

}  // namespace

Reply Submissions::handle_request(const Request& request, schema::SubmitT& submit) const {
  SubmissionValidator validator = creator.make_validator(request.domain);
  const std::vector<bool> is_new = validate_all(validator, request.domain, submit);
  if (submit.dry_run) return {};
  const schema::DocumentT* document = submit.describe ? submit.tasks.at(0)->spec->document.get() : nullptr;
  const bool is_new_document = document && !validator.find_task_with_document(*document);

  Reply reply;
  reply.ids.reserve(submit.tasks.size());
  for (const auto& submission : submit.tasks) {
    const std::optional<Task> existing =
        is_new[reply.ids.size()] ? std::nullopt : validator.find_task_with_key(*submission->spec);
    reply.created = !existing;
    reply.ids.push_back(existing ? existing->state.id
                                 : creator.create_task(validator, request.domain, *submission, request.by));
    uploads.discard_chunks(submission->chunks);
    if (existing) handle_repeat(*existing, request.by);
    if (submit.tasks.size() > active_batch_tasks_max) tasks.passivate_idle_tasks();
  }
  if (submit.describe)
    reply.task = replies.describe(tasks.find_state(reply.ids.at(0)).value(), is_new_document);
  return reply;
}

void Submissions::handle_repeat(const Task& existing, std::string_view by) const {
  const bool is_awaited = existing.spec().awaited();
  if (is_awaited && workflows.has_signaled_parent(existing)) return;
  if (const TaskId child = find_child_to_restart(tasks, existing))
    restarter.restart_task(tasks.activate_existing(child), {}, by);
  if (is_awaited && !workflows.has_signaled_parent(existing))
    workflows.repeat_child_signal(existing.state.id);
}

std::vector<bool> Submissions::validate_all(SubmissionValidator& validator, std::string_view domain,
                                            schema::SubmitT& submit) const {
  CycleCheck cycles(relations, domain);
  std::vector<bool> is_new(submit.tasks.size());
  for (std::size_t index = 0; index < submit.tasks.size(); ++index) {
    schema::SubmissionT& submission = *submit.tasks[index];
    try {
      is_new[index] = validator.validate(submission);
      if (!is_new[index]) continue;
      uploads.check_chunks(submission.chunks);
      cycles.check(submission);
    } catch (const RequestError& error) {
      if (submit.describe) throw;
      throw error.add_path_prefix(
          fmt::format("tasks[{}].", submit.indexes.empty() ? index : submit.indexes.at(index)));
    }
  }
  return is_new;
}

}  // namespace waybill
