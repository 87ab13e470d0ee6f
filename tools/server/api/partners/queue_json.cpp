#include "tools/server/api/partners/queue_json.hpp"

#include "events/task/waits.hpp"

namespace waybill::api {

void write_queue(JsonWriter& out, const Entity& queue) {
  out.begin_object().key("name").string(queue.name).key("domain").string(queue.domain);
  out.key("cron").string_or_null(queue.queue->cron).key("zone").string_or_null(queue.queue->zone);
  out.key("draining").boolean(queue.runtime_state->drain_from != 0);
  out.key("next_run").time_or_null(get_next_drain(queue));
  const EntityState& state = *queue.runtime_state;
  out.key("last_run").time_or_null(state.last_run).key("last_drain");
  if (state.last_run) {
    out.begin_object()
        .key("succeeded")
        .number(state.drain_succeeded)
        .key("failed")
        .number(state.drain_failed);
    out.key("skipped_partners").number(state.drain_skipped_partners).end_object();
  } else {
    out.null();
  }
  out.key("held")
      .boolean(!state.settings_error.empty())
      .key("settings_error")
      .string_or_null(state.settings_error);
  out.key("created_at").time(queue.created_at).key("updated_at").time(queue.updated_at).end_object();
}

}  // namespace waybill::api
