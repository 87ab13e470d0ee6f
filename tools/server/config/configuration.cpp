#include "tools/server/config/configuration.hpp"

#include "actors/executors/delivery/egress_proxy.hpp"
#include "events/support/json/names.hpp"
#include "tools/server/api/accounts/service_json.hpp"
#include "tools/server/config/kafka_properties.hpp"
#include "tools/server/config/oidc_configuration.hpp"
#include "tools/server/config/source_configuration.hpp"
#include "tools/server/config/toml_file.hpp"

namespace waybill {
namespace {

constexpr std::size_t entries_max = 100'000;
constexpr std::size_t setting_bytes_max = 128 * limits::kib;
constexpr std::int64_t standby_count_max = 1'000;
constexpr Millis day_ms = 86'400'000;
/// Without a limit, a backlog would start a process for every task at once.
constexpr std::uint32_t command_concurrency_default = 4;

std::vector<std::string> read_strings(json::Value array) {
  std::vector<std::string> strings;
  for (const auto item : array.get_items(entries_max))
    strings.emplace_back(item.get_string(setting_bytes_max));
  return strings;
}

std::vector<std::string> read_command(json::Value arguments, const std::filesystem::path& directory) {
  if (arguments.has_type(json::Type::string))
    arguments.throw_invalid_value(R"(must be a list such as ["./report", "--quiet"]; no shell splits it)");
  auto command = read_strings(arguments);
  if (command.empty() || command.front().empty()) arguments.throw_invalid_value("must begin with a program");
  const bool has_directory = command.front().contains('/');
  if (has_directory && exists(directory / command.front())) command.front() = directory / command.front();
  return command;
}

std::vector<std::string> read_command_variables(json::Value table) {
  std::vector<std::string> variables;
  for (const auto variable : table.get_members(entries_max)) {
    variables.push_back(
        std::string(variable.key()).append("=").append(variable.get_string(setting_bytes_max)));
    if (variable.key().empty() || variable.key().contains('=') || variables.back().contains('\0'))
      variable.throw_invalid_value("must have a name without =, and no NUL character");
  }
  return variables;
}

ServiceSettings read_service(json::Value table, const std::filesystem::path& directory) {
  ServiceSettings service{
      api::read_service_policy(table, {"command", "domains", "environment", "kill_grace_ms"})};
  if (const auto command = table["command"]) {
    service.command = read_command(command, directory);
    if (!service.concurrency) service.concurrency = command_concurrency_default;
  }
  if (const auto variables = table["environment"]) {
    if (service.command.empty())
      variables.throw_invalid_value("applies only to a service that has a command");
    service.environment = read_command_variables(variables);
  }
  if (const auto domains = table["domains"]) {
    if (service.command.empty()) domains.throw_invalid_value("applies only to a service that has a command");
    service.domains = read_strings(domains);
    for (const std::string& domain : service.domains) check_domain_name(domain, domains.get_path());
  }
  if (const auto grace = table["kill_grace_ms"]) service.kill_grace_ms = grace.get_integer(0, day_ms);
  return service;
}

void read_node(json::Value root, const std::filesystem::path& directory, NodeSettings& node) {
  if (const auto name = root["node"]) node.name = name.get_name();
  if (const auto threshold = root["threshold"]) node.threshold = threshold.get_integer();
  if (const auto grace = root["drain_grace_ms"]) node.drain_grace_ms = grace.get_integer(0, day_ms);
  if (const auto services = root["services"]) {
    for (const auto service : services.get_members(entries_max)) {
      if (const auto violation = find_name_violation(service.key()); !violation.empty())
        service.throw_invalid_value(violation);
      node.services.emplace(service.key(), read_service(service, directory));
    }
  }
}

void read_kafka(json::Value root, KafkaSettings& kafka) {
  if (const auto brokers = root["brokers"]) kafka.brokers = brokers.get_nonempty_string(setting_bytes_max);
  if (const auto prefix = root["topic_prefix"]) kafka.topic_prefix = prefix.get_nonempty_string();
  if (const auto format = root["topic_format"])
    kafka.json_values = format.get_choice_index({"flatbuffers", "json"}) == 1;
  if (const auto factor = root["replication_factor"])
    kafka.replication_factor = factor.get_integer(1, INT16_MAX);
  if (const auto properties = root["kafka"]) kafka.properties = read_kafka_properties(properties);
}

std::shared_ptr<const delivery::EgressProxy> read_egress_proxy(json::Value setting) {
  const bool is_table = setting.has_type(json::Type::object);
  if (is_table) setting.require_object({"url", "except"});
  json::Value current_value = is_table ? setting["url"] : setting;
  try {
    const auto proxy = std::make_shared<delivery::EgressProxy>(current_value.get_string(setting_bytes_max));
    if (!is_table || !setting["except"]) return proxy;
    for (const auto pattern : setting["except"].get_items(entries_max)) {
      current_value = pattern;
      proxy->add_exception(pattern.get_string(setting_bytes_max));
    }
    return proxy;
  } catch (const std::invalid_argument& error) {
    current_value.throw_invalid_value(error.what());
  }
}

void read_partner_connections(json::Value root, delivery::ConnectionSettings& connections) {
  if (const auto proxy = root["egress_proxy"]) connections.egress_proxy = read_egress_proxy(proxy);
  if (const auto max_age = root["connection_max_age_ms"])
    connections.max_age_ms = max_age.get_integer(0, day_ms);
}

void read_api(json::Value root, const std::filesystem::path& directory, api::Settings& api) {
  if (const auto listen = root["listen"]) api.http.listen = listen.get_nonempty_string();
  if (const auto tls = root["tls"]) {
    tls.require_object({"certificate", "key", "ca"});
    api.http.certificate = directory / tls["certificate"].get_nonempty_string();
    api.http.key = directory / tls["key"].get_nonempty_string();
  }
  if (const auto oidc = root["oidc"]) api.oidc = read_oidc_settings(oidc, directory);
  if (const auto table = root["limits"]) {
    table.require_object({"connections", "waiting_claims", "buffer_mib", "stall_ms"});
    if (const auto count = table["connections"]) api.http.connections_max = count.get_integer(2, 1'000'000);
    api.waiting_claims_max = api.http.connections_max / 2;
    if (const auto count = table["waiting_claims"])
      api.waiting_claims_max = count.get_integer(1, api.http.connections_max);
    if (const auto size = table["buffer_mib"]) {
      api.http.buffer_bytes_max =
          size.get_integer(limits::body_bytes_max / limits::mib, 1'000'000) * limits::mib;
    }
    if (const auto stall = table["stall_ms"]) api.http.stall_ms = stall.get_integer(100, day_ms);
  }
}

}  // namespace

Configuration read_configuration(const std::filesystem::path& file) {
  Configuration configuration;
  read_toml_file(file, [&](json::Value root) {
    const std::filesystem::path directory = absolute(file).parent_path();
    root.require_object({"data",
                         "archive_directory",
                         "listen",
                         "node",
                         "advertise",
                         "allow_networks",
                         "egress_proxy",
                         "connection_max_age_ms",
                         "brokers",
                         "topic_prefix",
                         "topic_format",
                         "replication_factor",
                         "shards",
                         "threads",
                         "standby_count",
                         "threshold",
                         "drain_grace_ms",
                         "tls",
                         "limits",
                         "kafka",
                         "services",
                         "sources",
                         "oidc"});
    if (const auto data = root["data"]) configuration.engine.data = directory / data.get_nonempty_string();
    if (const auto archive = root["archive_directory"])
      configuration.engine.archive_directory = directory / archive.get_nonempty_string();
    if (const auto advertise = root["advertise"])
      configuration.engine.advertise = advertise.get_nonempty_string();
    if (const auto networks = root["allow_networks"])
      configuration.engine.allowed_networks = read_strings(networks);
    if (const auto shards = root["shards"])
      configuration.engine.shard_count = shards.get_integer(1, shard_count_max);
    if (const auto threads = root["threads"])
      configuration.engine.thread_count = threads.get_integer(1, shard_count_max);
    if (const auto count = root["standby_count"])
      configuration.engine.standby_count = count.get_integer(0, standby_count_max);
    read_partner_connections(root, configuration.engine.partner_connections);
    read_node(root, directory, configuration.engine.node);
    if (const auto sources = root["sources"])
      configuration.engine.sources = read_sources(sources, configuration.engine.node);
    read_kafka(root, configuration.kafka);
    read_api(root, directory, configuration.api);
    configuration.engine.peer_certificates = configuration.api.http.certificate;
    if (const auto tls = root["tls"]; tls && tls["ca"]) {
      configuration.engine.peer_certificates = directory / tls["ca"].get_nonempty_string();
      if (!is_regular_file(configuration.engine.peer_certificates))
        tls["ca"].throw_invalid_value("names no file");
    }
  });
  return configuration;
}

}  // namespace waybill
