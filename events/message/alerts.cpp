#include "events/message/alerts.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <array>

#include "events/commit/ids.hpp"
#include "events/support/json/writer.hpp"
#include "events/support/text.hpp"

namespace waybill {
namespace {

constexpr std::size_t digest_alerts_max = 100, alert_tasks_max = 10, alert_reason_bytes_max = 300;
constexpr std::size_t summarized_alerts_max = 5;

/// One line, for a chat tool.
std::string summarize_digest(std::string_view domain, const AlertDigest& digest, std::uint64_t count) {
  const auto describe = [](const auto& alert) {
    return fmt::format("{} {}", EnumNameSubject(alert->subject), alert->name);
  };
  return fmt::format(
      "{}{} in domain {}: {}{}", digest.type, count == 1 ? "" : fmt::format(" ({} times)", count), domain,
      fmt::join(digest.alerts | std::views::take(summarized_alerts_max) | std::views::transform(describe),
                ", "),
      digest.alerts.size() > summarized_alerts_max ? " and others" : "");
}

void write_alert(JsonWriter& json, const Alert& alert) {
  json.begin_object().key(EnumNameSubject(alert.subject)).string(alert.name).key("count").number(alert.count);
  json.key("first_at").time(alert.first_at).key("last_at").time(alert.last_at);
  if (!alert.tasks.empty()) {
    json.key("tasks").begin_array();
    for (const TaskId task : alert.tasks) json.id(task);
    json.end_array();
  }
  json.member_if_set("reason", alert.reason).end_object();
}

}  // namespace

bool is_alert_type(std::string_view type) {
  using namespace alert_type;
  return std::ranges::contains(
      std::array{task_failed, task_aborted, partner_held, partner_released, certificate_expiring,
                 schedule_suspended, acknowledgement_rejected, acknowledgement_overdue},
      type);
}

std::vector<std::unique_ptr<schema::AttributeT>> make_alert_attributes(const Alert& alert) {
  std::vector<std::unique_ptr<schema::AttributeT>> attributes;
  attributes.push_back(std::make_unique<schema::AttributeT>(
      schema::AttributeT{.name = EnumNameSubject(alert.subject), .value = alert.name}));
  return attributes;
}

bool add_alert(AlertDigest& digest, const Alert& alert) {
  const auto found = std::ranges::find_if(digest.alerts, [&](const auto& other) {
    return other->subject == alert.subject && other->name == alert.name;
  });
  const bool is_new = found == digest.alerts.end();
  if (is_new && digest.alerts.size() == digest_alerts_max) {
    digest.omitted_count += alert.count;
    return false;
  }
  Alert& total =
      is_new ? *digest.alerts.emplace_back(std::make_unique<Alert>(Alert{
                   .subject = alert.subject, .name = alert.name, .count = 0, .first_at = alert.first_at}))
             : **found;
  total.count += alert.count;
  total.last_at = alert.last_at;
  total.reason = to_valid_utf8(alert.reason, alert_reason_bytes_max);
  total.tasks.append_range(alert.tasks | std::views::take(alert_tasks_max - total.tasks.size()));
  return is_new;
}

std::string format_alert_document(std::string_view domain, const AlertDigest& digest) {
  std::uint64_t count = digest.omitted_count;
  for (const auto& alert : digest.alerts) count += alert->count;
  std::string text;
  JsonWriter json(text);
  json.begin_object().key("type").string(digest.type).key("domain").string(domain).key("count").number(count);
  json.key("text").string(summarize_digest(domain, digest, count)).key("alerts").begin_array();
  for (const auto& alert : digest.alerts) write_alert(json, *alert);
  json.end_array().end_object();
  return text;
}

}  // namespace waybill
