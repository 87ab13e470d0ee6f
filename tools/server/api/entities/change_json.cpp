#include "tools/server/api/entities/change_json.hpp"

#include "events/support/credential_masking.hpp"
#include "tools/server/api/partners/partner_json.hpp"
#include "tools/server/api/schedules/schedule_json.hpp"

namespace waybill::api {
namespace {

void remove_payloads(schema::SubmissionT& task) {
  task.input.clear();
  task.has_content = false;
  for (const auto& step : task.steps) remove_payloads(*step);
}

/// Modifies `entity`.
void write_published_settings(JsonWriter& out, Entity& entity) {
  if (entity.partner) {
    entity.partner->url = mask_url_path(mask_url(entity.partner->url));
    return write_partner_settings(out, *entity.partner);
  }
  remove_payloads(*entity.schedule->task);
  write_schedule_settings(out, *entity.schedule);
}

void write_published_state(JsonWriter& out, const Entity& entity, Timestamp at) {
  if (entity.subject == EntityType::partner) return write_partner_state(out, *entity.runtime_state, at);
  write_schedule_state(out, get_schedule_state(entity, /*last_task_unfinished=*/false),
                       *entity.runtime_state);
}

}  // namespace

std::string format_change(const Frame& frame) {
  const EntityChange change = unpack<schema::Change>(frame.body);
  Entity& entity = *change.entity;
  std::string text;
  JsonWriter out(text);
  out.begin_object().key("subject").string(EnumNameSubject(entity.subject)).key("name").string(entity.name);
  out.key("domain").string(entity.domain).key("version").number(frame.position);
  out.key("verb").string(EnumNameVerb(change.verb)).key("at").time(change.at).key("by").string(change.by);
  out.member_if_set("reason", change.reason);
  if (change.verb == ChangeType::put) {
    write_published_settings(out.key("settings").begin_object(), entity);
    out.end_object();
  }
  if (change.verb != ChangeType::remove) {
    write_published_state(out.key("state").begin_object(), entity, change.at);
    out.end_object();
  }
  out.end_object();
  return text;
}

}  // namespace waybill::api
