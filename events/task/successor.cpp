#include "events/task/successor.hpp"

namespace waybill {

command::Create make_successor(FrameSource& frames, const Task& task, const TaskState& before) {
  command::Create successor{.id = find_successor(frames, task.state),
                            .domain = std::string(task.domain()),
                            .spec = std::unique_ptr<schema::TaskSpecT>(task.spec().UnPack()),
                            .input_at = task.creation().input_at(),
                            .content_at = task.creation().content_at(),
                            .headers_at = task.creation().headers_at(),
                            // A requested start time is inherited. A retry wait is not.
                            .inheritance = {{before.order, before.mediation_sequence,
                                             before.attempted ? 0 : before.next_attempt_at}}};
  schema::TaskSpecT& spec = *successor.spec;
  spec.resubmitted_from = format_id(before.id);
  spec.idempotency_key.clear();
  if (!before.attempted) return successor;

  if (!spec.is_step) spec.after.clear();
  // A job for one node may have no other worker, and would wait for ever for those of other nodes.
  if (spec.target_node.empty())
    spec.avoid_worker = to_view(read_event(frames, before.id, before.attempted).worker());
  return successor;
}

}  // namespace waybill
