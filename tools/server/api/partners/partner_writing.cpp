#include <set>

#include "tools/server/api/partners/as2_json.hpp"
#include "tools/server/api/partners/partner_json.hpp"
#include "tools/server/api/task_json/subscription_json.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

void write_dispatch_settings(JsonWriter& out, const schema::PartnerT& settings) {
  settings.retry ? write_retry(out.key("retry"), *settings.retry) : void(out.key("retry").null());
  if (out.key("rate"); const auto& rate = settings.rate) {
    out.begin_object().key("limit").number(rate->limit).key("per_ms").number(rate->per_ms).end_object();
  } else {
    out.null();
  }
  out.key("concurrency").number(settings.concurrency).key("ordered").boolean(settings.ordered);
  out.key("queue").string_or_null(settings.queue).key("timeout_ms").number(settings.timeout_ms);
  if (out.key("window"); const auto& window = settings.window) {
    out.begin_object().key("cron").string(window->cron);
    out.key("zone").string(window->zone.empty() ? "UTC" : window->zone);
    out.key("duration_ms").number(window->duration_ms).end_object();
  } else {
    out.null();
  }
  if (out.key("breaker"); const auto& breaker = settings.breaker) {
    out.begin_object().key("failures").number(breaker->failures);
    out.key("probe_ms").number(breaker->probe_ms).end_object();
  } else {
    out.null();
  }
}

void write_poll(JsonWriter& out, const schema::PollT* poll) {
  if (!poll) return void(out.null());
  out.begin_object().key("directory").string_or_null(poll->directory).key("url").string_or_null(poll->url);
  out.key("interval_ms").number(poll->interval_ms).key("stable_ms").number(poll->stable_ms);
  out.key("pattern").string_or_null(poll->pattern).key("move_to").string_or_null(poll->move_to);
  out.key("rename").boolean(poll->rename).end_object();
}

void write_acknowledgement_settings(JsonWriter& out, const schema::AcknowledgementSettingsT* settings) {
  if (!settings) return void(out.null());
  out.begin_object().key("timeout_ms");
  settings->timeout_ms ? out.number(settings->timeout_ms) : out.null();
  out.key("generate").boolean(settings->generate);
  out.key("first_control_number").number(settings->first_control_number).end_object();
}

}  // namespace

void write_partner_settings(JsonWriter& out, const schema::PartnerT& settings) {
  write_dispatch_settings(out.key("url").string_or_null(settings.url), settings);
  out.key("host_key").string_or_null(settings.host_key).key("file_name").string_or_null(settings.file_name);
  out.key("upload").string_or_null(
      settings.url.empty() || delivery::is_http_url(settings.url) ? "" : EnumNameUpload(settings.upload));
  write_poll(out.key("poll"), settings.poll.get());
  write_acknowledgement_settings(out.key("acknowledgement"), settings.acknowledgement.get());

  write_as2_settings(out.key("as2"), settings.as2.get());
  write_subscriptions(out.key("subscriptions"), settings.subscriptions);
  write_subscriptions(out.key("allowed_types"), settings.allowed_types);
  out.key("credentials").begin_array();
  std::set<std::string_view> fields;
  for (const auto& sealed : settings.credentials) {
    if (fields.insert(sealed->field).second) out.string(sealed->field);
  }
  out.end_array().key("header_names").begin_array();
  for (const auto& sealed : settings.credentials) {
    if (sealed->field != "headers") continue;
    for (const std::string& name : sealed->hint) out.string(name);
  }
  out.end_array();
}

void write_partner_state(JsonWriter& out, const EntityState& state, Timestamp now) {
  out.key("held").boolean(state.held).key("hold_reason").string_or_null(state.hold_reason);
  out.key("hold_until").time_or_null(state.hold_until).key("held_by_breaker").boolean(state.held_by_breaker);
  out.key("paused_until").time_or_null(state.paused_until > now ? state.paused_until : 0);
  out.key("settings_error").string_or_null(state.settings_error);
  if (out.key("poll_error"); state.poll_error.empty()) {
    out.null();
  } else {
    out.begin_object().key("message").string(state.poll_error);
    out.key("since").time(state.poll_failing_since).end_object();
  }
}

void write_partner(JsonWriter& out, const Entity& partner, Timestamp now) {
  out.begin_object().key("name").string(partner.name).key("domain").string(partner.domain);
  write_partner_settings(out, *partner.partner);
  write_partner_state(out, *partner.runtime_state, now);
  out.key("created_at").time(partner.created_at).key("updated_at").time(partner.updated_at).end_object();
}

}  // namespace waybill::api
