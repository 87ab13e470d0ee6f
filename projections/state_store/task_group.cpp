#include "projections/state_store/task_group.hpp"

#include "events/support/buffers.hpp"

namespace waybill {

TaskGroup get_group_after(const schema::Event& event, std::string_view node, bool was_aborted) {
  const LongRunningState state = fold_long_running_state(event, was_aborted);
  return {.domain = to_view(event.domain()),
          .service = to_view(event.service()),
          .partner = to_view(event.partner()),
          .queue = to_view(event.queue()),
          .node = event.type() == EventType::Attempted ? to_view(event.node()) : node,
          .status = event.status(),
          .run_state = state.run_state,
          .long_running = state.long_running,
          .was_aborted = state.was_aborted,
          .is_inbound = event.is_inbound(),
          .acknowledgement = event.acknowledgement()};
}

}  // namespace waybill
