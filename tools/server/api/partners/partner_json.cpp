#include "tools/server/api/partners/partner_json.hpp"

#include "actors/executors/delivery/address_policy.hpp"
#include "actors/executors/file_transfer/file_name.hpp"
#include "actors/executors/file_transfer/host_key.hpp"
#include "events/calendar/calendar.hpp"
#include "events/calendar/zone.hpp"
#include "events/edi/acknowledgement_writer.hpp"
#include "tools/server/api/partners/as2_json.hpp"
#include "tools/server/api/partners/poll_json.hpp"
#include "tools/server/api/task_json/subscription_json.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill::api {
namespace {

constexpr std::size_t partner_url_bytes_max = 4 * limits::kib;
constexpr std::size_t host_key_bytes_max = 16 * limits::kib;
constexpr std::int64_t http_concurrency_max = 4096;
/// Each concurrent file transfer uses a thread.
constexpr std::int64_t file_concurrency_max = 32;
constexpr Millis partner_timeout_ms_max = 86'400'000;
constexpr Millis acknowledgement_timeout_ms_max = 366 * Millis{86'400'000};

schema::WindowT read_window(json::Value object, Timestamp now) {
  object.require_object({"cron", "zone", "duration_ms"});
  schema::WindowT window;
  window.cron = object["cron"].get_nonempty_string();
  if (const auto zone = object["zone"]) window.zone = normalize_zone_name(zone.get_string());
  if (const auto duration = object["duration_ms"])
    window.duration_ms = duration.get_integer(1, timestamp_max);
  if (!Calendar::from_cron(window.cron, window.zone, "window.").find_next_after(now)) {
    object["cron"].throw_invalid_value("never matches, so nothing would be delivered");
  }
  return window;
}

schema::BreakerT read_breaker(json::Value object) {
  object.require_object({"failures", "probe_ms"});
  schema::BreakerT breaker;
  if (const auto failures = object["failures"]) breaker.failures = failures.get_integer(1, INT32_MAX);
  if (const auto probe = object["probe_ms"]) breaker.probe_ms = probe.get_integer(1, timestamp_max);
  return breaker;
}

schema::AcknowledgementSettingsT read_acknowledgement(json::Value object, bool has_url) {
  object.require_object({"timeout_ms", "generate", "first_control_number"});
  schema::AcknowledgementSettingsT settings;
  if (const auto timeout = object["timeout_ms"])
    settings.timeout_ms = timeout.get_integer(1, acknowledgement_timeout_ms_max);
  if (const auto generate = object["generate"]) settings.generate = generate.get_boolean();
  if (const auto first = object["first_control_number"])
    settings.first_control_number = first.get_integer(1, edi::first_control_number_max);
  if (settings.generate && !has_url) object["generate"].throw_invalid_value("needs the partner's url");
  return settings;
}

void read_dispatch_settings(json::Value body, bool is_http, schema::PartnerT& settings) {
  if (const auto retry = body["retry"]) settings.retry = std::make_unique<Retry>(read_retry(retry));
  if (const auto rate = body["rate"]) settings.rate = std::make_unique<schema::RateT>(read_rate(rate));
  // By default, one session transfers a whole batch.
  if (!is_http) settings.concurrency = 1;
  if (const auto concurrency = body["concurrency"]) {
    settings.concurrency = concurrency.get_integer(1, is_http ? http_concurrency_max : file_concurrency_max);
  }
  if (const auto ordered = body["ordered"]) settings.ordered = ordered.get_boolean();
  if (const auto queue = body["queue"]) settings.queue = queue.get_name();
  if (const auto timeout = body["timeout_ms"])
    settings.timeout_ms = timeout.get_integer(1, partner_timeout_ms_max);
  if (const auto window = body["window"]) {
    settings.window = std::make_unique<schema::WindowT>(read_window(window, system_clock().now()));
  }
  if (const auto breaker = body["breaker"]) {
    settings.breaker = std::make_unique<schema::BreakerT>(read_breaker(breaker));
  }
}

void read_file_settings(json::Value body, const delivery::PartnerUrl& url, schema::PartnerT& settings) {
  if (const auto host_key = body["host_key"]) {
    if (url.scheme != "sftp") host_key.throw_invalid_value("is only for an sftp url");
    const auto keys = delivery::parse_host_keys(host_key.get_string(host_key_bytes_max));
    if (keys.empty())
      host_key.throw_invalid_value(
          "must be a public key as ssh-keyscan prints it, such as \"ssh-ed25519 AAAA…\"");
    settings.host_key = delivery::format_host_keys(keys);
  }
  if (const auto upload = body["upload"]) {
    if (delivery::is_http_url(url.scheme)) upload.throw_invalid_value("is only for an ftp, ftps or sftp url");
    settings.upload = static_cast<schema::Upload>(upload.get_choice_index({"rename", "direct"}));
  }
  if (const auto file_name = body["file_name"]) {
    if (delivery::is_http_url(url.scheme))
      file_name.throw_invalid_value("is only for an ftp, ftps or sftp url");
    settings.file_name = file_name.get_nonempty_string(limits::name_bytes_max);
    try {
      delivery::make_file_name(settings.file_name, {"document", "task", "partner"});
    } catch (const std::invalid_argument& error) {
      file_name.throw_invalid_value(error.what());
    }
  }
}

}  // namespace

delivery::PartnerUrl read_partner_url(json::Value text, const EngineSettings& engine_settings) {
  delivery::PartnerUrl url;
  try {
    url = delivery::PartnerUrl::parse(text.get_nonempty_string(partner_url_bytes_max));
  } catch (const std::invalid_argument& error) {
    text.throw_invalid_value(error.what());
  }
  const auto address = delivery::parse_address(url.host);
  if (address && !delivery::AddressPolicy(engine_settings.allowed_networks).permits(*address)) {
    text.throw_invalid_value("names " + delivery::describe_forbidden_address(*address));
  }
  return url;
}

void read_partner(json::Value body, const EngineSettings& engine_settings, Entity& partner) {
  body.require_object(partner_fields);
  partner.partner = std::make_unique<schema::PartnerT>();
  // The server that the credentials are for. Its scheme is empty if the partner has none.
  delivery::PartnerUrl url;
  if (body["url"]) {
    url = read_partner_url(body["url"], engine_settings);
    partner.partner->url = body["url"].get_string(partner_url_bytes_max);
  }
  read_dispatch_settings(body, !body["url"] || delivery::is_http_url(url.scheme), *partner.partner);
  if (const auto poll = body["poll"]) url = read_poll(poll, engine_settings, *partner.partner);
  read_file_settings(body, url, *partner.partner);
  if (const auto as2 = body["as2"])
    read_as2_settings(as2, delivery::CredentialVault(engine_settings.node.keyring), partner);
  if (const auto acknowledgement = body["acknowledgement"]) {
    partner.partner->acknowledgement = std::make_unique<schema::AcknowledgementSettingsT>(
        read_acknowledgement(acknowledgement, !partner.partner->url.empty()));
  }
  partner.partner->subscriptions = read_subscriptions(body["subscriptions"]);
  partner.partner->omits_subscriptions = !body["subscriptions"].is_present();
  partner.partner->allowed_types = read_allowed_types(body["allowed_types"]);
  partner.partner->omits_allowed_types = !body["allowed_types"].is_present();
  read_partner_credentials(body, url, engine_settings, partner);
}

}  // namespace waybill::api
