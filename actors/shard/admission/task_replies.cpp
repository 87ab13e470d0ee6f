#include "actors/shard/admission/task_replies.hpp"

#include <ranges>

#include "events/support/limits.hpp"
#include "events/task/detail.hpp"

namespace waybill {

std::unique_ptr<schema::TaskDetailT> TaskReplies::describe(const TaskState& task, bool is_new_document) {
  auto detail =
      std::make_unique<schema::TaskDetailT>(describe_task(tasks_.frames(), task, limits::value_bytes_max));
  describe_waits(*this, task, time_.now, *detail);
  if (const auto query = make_wait_query(*detail)) *detail->wait_reason = dispatch_waits_.find_reason(*query);
  if (const auto& document = detail->spec->document)
    detail->shares_document = document->id.empty() ? !detail->resubmitted_as.empty() : !is_new_document;
  return detail;
}

std::vector<TaskId> TaskReplies::list_unfinished_children(TaskId parent, std::size_t limit) {
  return relations_.graph().list_children(parent) | std::views::take(limit) | std::ranges::to<std::vector>();
}

TaskId TaskReplies::find_first_at_ordered_partner(const std::string& domain, const std::string& partner) {
  const DispatchQueue* queue = queues_.find_partner(domain, partner);
  return queue && queue->is_ordered() ? queue->partner->get_first_task() : 0;
}

}  // namespace waybill
