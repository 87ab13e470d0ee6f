#include "tools/server/config/source_configuration.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "events/account/permissions.hpp"
#include "events/message/message_type.hpp"
#include "events/support/json/names.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/config/kafka_properties.hpp"

namespace waybill {
namespace {

constexpr std::size_t source_count_max = 1'000;
constexpr std::size_t topic_name_bytes_max = 249;

std::string_view read_topic_name(json::Value topic) {
  const std::string_view name = topic.get_nonempty_string(topic_name_bytes_max);
  const auto is_allowed = [](char character) {
    return absl::ascii_isalnum(character) || std::string_view("._-").contains(character);
  };
  if (!std::ranges::all_of(name, is_allowed))
    topic.throw_invalid_value("must be one topic's name, of the characters a-z, A-Z, 0-9, ., - and _");
  return name;
}

std::string_view read_source_service(json::Value setting, const std::string& domain,
                                     const NodeSettings& node) {
  const std::string_view name = setting.get_name();
  if (name == cleanup_service) setting.throw_invalid_value("cannot be a built-in service");
  const auto service = node.services.find(name);
  if (service != node.services.end() && !service->second.command.empty() &&
      !std::ranges::contains(service->second.domains, domain)) {
    setting.throw_invalid_value(fmt::format(
        "runs a command that the domain \"{}\" may not use; add the domain to the service's `domains`",
        domain));
  }
  return name;
}

void read_source_target(json::Value table, const NodeSettings& node, SourceSettings& source) {
  const auto service = table["service"], partner = table["partner"], message_type = table["message_type"];
  if (std::ranges::count(std::array{bool(service), bool(partner), bool(message_type)}, true) != 1)
    table.throw_invalid_value("needs exactly one of service, partner and message_type");
  if (service) source.mapping.task.service = read_source_service(service, source.domain, node);
  if (partner) source.mapping.task.partner = partner.get_name();
  if (message_type) {
    source.mapping.task.message_type = message_type.get_string();
    check_message_type(source.mapping.task.message_type, message_type.get_path());
    if (const auto backlog = table["backlog_max"])
      backlog.throw_invalid_value("needs a service or a partner");
  }
  if (const auto type = table["content_type"]) {
    if (service) type.throw_invalid_value("does not apply to a service, whose input is JSON");
    source.mapping.content_type = type.get_nonempty_string();
    if (!std::ranges::all_of(source.mapping.content_type, absl::ascii_isprint))
      type.throw_invalid_value("must be a media type such as \"text/csv\"");
  }
}

SourceSettings read_source(json::Value table, const NodeSettings& node) {
  if (const auto violation = find_name_violation(table.key()); !violation.empty())
    table.throw_invalid_value(violation);
  table.require_object({"brokers",    "topic", "service",      "partner",      "message_type",
                        "domain",     "start", "ordered",      "content_type", "backlog_max",
                        "kafka",      "retry", "delay_ms",     "priority",     "timeout_ms",
                        "attributes", "kind",  "long_running", "interruption", "on_abort"});
  SourceSettings source{.name = std::string(table.key())};
  source.kafka.brokers = table["brokers"].get_nonempty_string(128 * limits::kib);
  source.kafka.table_name = table.get_path() + ".kafka";
  if (const auto properties = table["kafka"]) source.kafka.properties = read_kafka_properties(properties);
  source.mapping.source = source.name;
  source.mapping.topic = read_topic_name(table["topic"]);
  if (const auto domain = table["domain"]) {
    source.domain = domain.get_string();
    check_domain_name(source.domain, domain.get_path());
  }
  read_source_target(table, node, source);
  if (const auto start = table["start"])
    source.starts_at_latest = start.get_choice_index({"earliest", "latest"}) == 1;
  if (const auto ordered = table["ordered"]) source.mapping.is_ordered = ordered.get_boolean();
  if (const auto backlog = table["backlog_max"]) source.backlog_max = backlog.get_integer(1);
  api::read_task_options(table, source.mapping.task);
  // One is left for `record_key`.
  if (const auto attributes = table["attributes"]) attributes.get_members(limits::attributes_max - 1);
  return source;
}

}  // namespace

std::vector<SourceSettings> read_sources(json::Value sources, const NodeSettings& node) {
  std::vector<SourceSettings> settings;
  for (const auto table : sources.get_members(source_count_max)) settings.push_back(read_source(table, node));
  std::ranges::sort(settings, {}, [](const auto& source) { return std::tie(source.domain, source.name); });
  return settings;
}

}  // namespace waybill
