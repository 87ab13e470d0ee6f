#include "events/journal/kafka/topics.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <spdlog/spdlog.h>

namespace waybill::kafka {
namespace {

constexpr std::size_t prefix_bytes_max = 100;
/// Applies to task topics that waybill creates. An existing topic may have any number.
constexpr int task_topic_partitions = 4;

/// A domain's name contains no slash.
constexpr std::string_view change_stream_prefix = "changes/";

struct TopicRule {
  const char* setting;
  const char* value;
  const char* consequence;
};

constexpr TopicRule journal_rules[] = {
    {"retention.ms", "-1", "Kafka would delete tasks"},
    {"retention.bytes", "-1", "Kafka would delete tasks"},
    {"cleanup.policy", "delete", "compaction could replace a commit with a fenced one of the same number"},
    {"unclean.leader.election.enable", "false", "a new leader could lack acknowledged tasks"}};

/// Adds the settings that make an acknowledged record durable with `replica_count` replicas.
Properties add_durability_settings(Properties configuration, int replica_count) {
  configuration["min.insync.replicas"] = replica_count >= 3 ? "2" : "1";
  // With no second copy guaranteed, an acknowledgement must mean an fsync.
  if (replica_count < 3) configuration["flush.messages"] = "1";
  configuration["unclean.leader.election.enable"] = "false";
  return configuration;
}

int select_replica_count(Admin& admin, const KafkaSettings& settings) {
  return settings.replication_factor ? *settings.replication_factor
                                     : get_journal_replica_count(admin, settings);
}

TopicLayout create_journal_topic(Admin& admin, const KafkaSettings& settings, ShardId shard_count) {
  // The durability settings depend on the replica count, and reading the broker's default or altering a topic
  // needs further ACLs. The barrier topic shows the default.
  const int replica_count = settings.replication_factor
                                ? *settings.replication_factor
                                : ensure_barrier_topic(admin, settings, broker_default_replicas).replicas;
  // A broker frees the space of deleted records only in whole segments, by default of 1 GiB or a week.
  Properties configuration = {{"max.message.bytes", std::to_string(record_bytes_max)},
                              {"segment.bytes", "134217728"},
                              {"segment.ms", "86400000"}};
  for (const TopicRule& rule : journal_rules) configuration[rule.setting] = rule.value;
  return admin.ensure_topic(get_journal_topic(settings), shard_count,
                            add_durability_settings(configuration, replica_count), replica_count);
}

}  // namespace

void check_journal_topic(const std::string& name, TopicLayout layout, Properties configuration) {
  for (const TopicRule& rule : journal_rules) {
    // Some brokers omit the settings that they do not implement.
    if (!configuration.contains(rule.setting) || configuration[rule.setting] == rule.value) continue;
    throw std::runtime_error(fmt::format("topic {} has {}={}, so {}; set it to {}", name, rule.setting,
                                         configuration[rule.setting], rule.consequence, rule.value));
  }
  std::size_t bytes_max = 0;
  if (absl::SimpleAtoi(configuration["max.message.bytes"], &bytes_max) && bytes_max < record_bytes_max) {
    throw std::runtime_error(
        fmt::format("topic {} has max.message.bytes={}, so a full commit would not fit; set it to {} or more",
                    name, bytes_max, record_bytes_max));
  }
  if (layout.partitions > shard_count_max) {
    throw std::runtime_error(fmt::format("topic {} has {} partitions; create it with at most {}", name,
                                         layout.partitions, shard_count_max));
  }
  const bool is_replicated = layout.replicas > 1 && configuration["min.insync.replicas"] != "1";
  if (!is_replicated && configuration["flush.messages"] != "1") {
    spdlog::warn(
        "topic {} can lose acknowledged tasks if one broker loses power; give it three replicas and "
        "min.insync.replicas=2, or set flush.messages=1",
        name);
  }
}

std::string get_journal_topic(const KafkaSettings& settings) {
  const std::string& prefix = settings.topic_prefix;
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-'; };
  if (prefix.empty() || prefix.size() > prefix_bytes_max || !std::ranges::all_of(prefix, is_allowed)) {
    throw std::invalid_argument(fmt::format(
        "--topic-prefix must be 1 to {} letters, digits, dots, dashes or underscores", prefix_bytes_max));
  }
  return prefix + ".journal";
}

ShardId open_journal_topic(Admin& admin, const KafkaSettings& settings, ShardId shard_count) {
  const std::string name = get_journal_topic(settings);
  auto layout = admin.find_topic(name);
  if (!layout && shard_count) layout = create_journal_topic(admin, settings, shard_count);
  if (!layout) {
    throw std::runtime_error(
        fmt::format("Kafka at {} has no topic {}; check --kafka and --topic-prefix", settings.brokers, name));
  }
  check_journal_topic(name, *layout, admin.get_topic_configuration(name));
  if (layout->replicas == 1 && admin.get_broker_count() > 1) {
    spdlog::warn(
        "topic {} has 1 replica although Kafka has {} brokers, so the loss of one disk loses tasks; reassign "
        "its partitions to 3 replicas, and set replication_factor for new topics",
        name, admin.get_broker_count());
  }
  return layout->partitions;
}

int get_journal_replica_count(Admin& admin, const KafkaSettings& settings) {
  return admin.wait_for_topic(get_journal_topic(settings)).replicas;
}

std::string get_barrier_topic(const KafkaSettings& settings) { return settings.topic_prefix + ".barriers"; }

TopicLayout ensure_barrier_topic(Admin& admin, const KafkaSettings& settings, int replica_count) {
  return admin.ensure_topic(get_barrier_topic(settings), 1,
                            {{"cleanup.policy", "delete"},
                             {"retention.ms", "3600000"},
                             {"segment.bytes", "16777216"},
                             {"unclean.leader.election.enable", "false"}},
                            replica_count);
}

std::string get_assignment_topic(const KafkaSettings& settings) {
  return settings.topic_prefix + ".assignments";
}

void ensure_assignment_topic(Admin& admin, const KafkaSettings& settings) {
  const int replica_count = select_replica_count(admin, settings);
  const std::string retention_ms = std::to_string(assignment_retention.count());
  const Properties configuration = {{"cleanup.policy", "delete"},
                                    {"retention.ms", retention_ms},
                                    {"segment.ms", retention_ms},
                                    {"segment.bytes", "16777216"}};
  admin.ensure_topic(get_assignment_topic(settings), 1, add_durability_settings(configuration, replica_count),
                     replica_count);
}

std::string get_task_topic(const KafkaSettings& settings, std::string_view domain) {
  return fmt::format("{}.tasks.{}", settings.topic_prefix, domain);
}

std::string ensure_task_topic(Admin& admin, const KafkaSettings& settings, std::string_view domain) {
  std::string name = get_task_topic(settings, domain);
  const int replica_count = select_replica_count(admin, settings);
  admin.ensure_topic(name, task_topic_partitions,
                     add_durability_settings({{"cleanup.policy", "delete"}}, replica_count), replica_count);
  return name;
}

std::string get_change_stream(std::string_view domain) {
  return std::string(change_stream_prefix).append(domain);
}

std::string get_stream_topic(const KafkaSettings& settings, std::string_view stream) {
  if (!stream.starts_with(change_stream_prefix)) return get_task_topic(settings, stream);
  return fmt::format("{}.changes.{}", settings.topic_prefix, stream.substr(change_stream_prefix.size()));
}

void ensure_stream_topic(Admin& admin, const KafkaSettings& settings, std::string_view stream) {
  if (!stream.starts_with(change_stream_prefix)) {
    ensure_task_topic(admin, settings, stream);
    return;
  }
  const int replica_count = select_replica_count(admin, settings);
  admin.ensure_topic(get_stream_topic(settings, stream), 1,
                     add_durability_settings({{"cleanup.policy", "compact"}}, replica_count), replica_count);
}

Client::Role get_commit_producer_role() {
  return {.type = RD_KAFKA_PRODUCER,
          // The shard has batched already.
          .defaults = {{"linger.ms", "0"}, {"message.timeout.ms", "5000"}, {"request.timeout.ms", "5000"}},
          .required = {{"enable.idempotence", "true"},
                       {"acks", "all"},
                       {"delivery.report.only.error", "false"},
                       {"message.max.bytes", std::to_string(record_bytes_max)}},
          .events = RD_KAFKA_EVENT_DR};
}

rd_kafka_resp_err_t produce_commit(rd_kafka_topic_t* topic, const Commit& commit, void* delivery_id,
                                   const std::optional<Rewrite>& rewrite) {
  const std::string key = RecordKey{commit.number(), rewrite}.to_string();
  const int failed =
      rd_kafka_produce(topic, commit.shard(), RD_KAFKA_MSG_F_COPY, const_cast<char*>(commit.bytes().data()),
                       commit.bytes().size(), key.data(), key.size(), delivery_id);
  return failed ? rd_kafka_last_error() : RD_KAFKA_RESP_ERR_NO_ERROR;
}

}  // namespace waybill::kafka
