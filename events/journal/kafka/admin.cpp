#include "events/journal/kafka/admin.hpp"

#include <algorithm>
#include <span>
#include <thread>

#include <spdlog/spdlog.h>

namespace waybill::kafka {
namespace {

constexpr int initial_metadata_timeout_ms = 2'000;
constexpr int admin_timeout_ms = 10'000;
/// A busy broker can list a new topic long after the controller has created it.
constexpr std::chrono::seconds new_topic_timeout{60};
constexpr int offsets_request_timeout_ms = 1'500;
constexpr std::chrono::milliseconds admin_retry_delay{50};

std::string get_connection_hint(const KafkaSettings& settings) {
  constexpr int scram_version_min = 0x020601ff;
  const bool uses_scram = std::ranges::any_of(settings.properties, [](const auto& property) {
    return property.first.starts_with("sasl.mechanism") && property.second.starts_with("SCRAM");
  });
  if (uses_scram && rd_kafka_version() < scram_version_min) {
    return fmt::format("SCRAM with Kafka 4 needs librdkafka 2.6.1 or later, and this is {}",
                       rd_kafka_version_str());
  }
  return "check --kafka and the [kafka] settings";
}

/// The request's timeout, socket.timeout.ms, bounds the wait.
Event wait_for_admin_result(const Queue& queue, const std::string& operation) {
  Event result(rd_kafka_queue_poll(queue.get(), -1));
  check_error(rd_kafka_event_error(result.get()), operation);
  return result;
}

}  // namespace

Admin::Admin(const KafkaSettings& settings) : client_(settings, {.type = RD_KAFKA_PRODUCER}) {
  Metadata cluster = client_.fetch_metadata(nullptr, initial_metadata_timeout_ms);
  // Wait longer if the broker is only slow and has not rejected the connection.
  if (!cluster && client_.get_last_error().empty())
    cluster = client_.fetch_metadata(nullptr, admin_timeout_ms - initial_metadata_timeout_ms);
  if (!cluster) {
    const std::string failure = client_.get_last_error();
    throw std::runtime_error(fmt::format("cannot reach Kafka at {}: {}; {}", settings.brokers,
                                         failure.empty() ? "no answer" : failure,
                                         get_connection_hint(settings)));
  }
  broker_count_ = cluster->broker_cnt;
}

std::optional<TopicLayout> Admin::find_topic(const std::string& name) {
  const Metadata metadata = client_.fetch_metadata(client_.open_topic(name).get(), admin_timeout_ms);
  if (!metadata || metadata->topic_cnt != 1)
    check_error(RD_KAFKA_RESP_ERR__TIMED_OUT, "look up topic " + name);
  const rd_kafka_metadata_topic& topic = metadata->topics[0];
  if (topic.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return std::nullopt;
  check_error(topic.err, "look up topic " + name);
  return TopicLayout{topic.partition_cnt, topic.partition_cnt ? topic.partitions[0].replica_cnt : 0};
}

TopicLayout Admin::ensure_topic(const std::string& name, int partitions, Properties configuration,
                                int replicas) {
  if (const auto layout = find_topic(name)) return *layout;
  create_topic(name, {partitions, replicas}, std::move(configuration));
  return wait_for_topic(name);
}

TopicLayout Admin::wait_for_topic(const std::string& name) {
  for (const Time deadline = now() + new_topic_timeout;;) {
    if (const auto layout = find_topic(name)) return *layout;
    if (now() > deadline) check_error(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, "find topic " + name);
    std::this_thread::sleep_for(admin_retry_delay);
  }
}

void Admin::create_topic(const std::string& name, TopicLayout layout, Properties configuration) {
  auto [error, reason] = request_topic(name, layout, configuration);
  for (const std::string_view prefix : {"segment.", "unclean.leader.election.enable"}) {
    if (error != RD_KAFKA_RESP_ERR_POLICY_VIOLATION && error != RD_KAFKA_RESP_ERR_INVALID_CONFIG) break;
    if (!std::erase_if(configuration, [&](const auto& entry) { return entry.first.starts_with(prefix); }))
      continue;
    spdlog::info("Kafka rejected topic {} ({}); retrying without {}*", name, reason, prefix);
    std::tie(error, reason) = request_topic(name, layout, configuration);
  }
  if (!error) {
    spdlog::info("created topic {}: partitions {}, replicas {}", name, layout.partitions,
                 layout.replicas == broker_default_replicas ? "as the broker's default"
                                                            : std::to_string(layout.replicas));
  } else if (error != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
    throw std::runtime_error(fmt::format("cannot create topic {}: {}", name, reason));
  }
}

std::pair<rd_kafka_resp_err_t, std::string> Admin::request_topic(const std::string& name, TopicLayout layout,
                                                                 const Properties& configuration) {
  const std::string operation = "create topic " + name;
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(name.c_str(), layout.partitions, layout.replicas, nullptr, 0));
  if (!topic) check_error(RD_KAFKA_RESP_ERR__INVALID_ARG, operation);
  for (const auto& [key, value] : configuration) {
    check_error(rd_kafka_NewTopic_set_config(topic.get(), key.c_str(), value.c_str()), operation);
  }
  const Queue queue(rd_kafka_queue_new(client_.get()));
  rd_kafka_NewTopic_t* request = topic.get();
  rd_kafka_CreateTopics(client_.get(), &request, 1, nullptr, queue.get());
  const Event result = wait_for_admin_result(queue, operation);

  std::size_t count = 0;
  const auto** topics = rd_kafka_CreateTopics_result_topics(result.get(), &count);
  if (count != 1) check_error(RD_KAFKA_RESP_ERR__BAD_MSG, operation);
  const rd_kafka_resp_err_t error = rd_kafka_topic_result_error(topics[0]);
  const char* reason = rd_kafka_topic_result_error_string(topics[0]);
  return {error, reason ? reason : rd_kafka_err2str(error)};
}

Properties Admin::get_topic_configuration(const std::string& name) {
  const std::string operation = "read the configuration of topic " + name;
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name.c_str()));
  const Queue queue(rd_kafka_queue_new(client_.get()));
  for (const Time deadline = now() + std::chrono::milliseconds(admin_timeout_ms);;) {
    rd_kafka_ConfigResource_t* request = resource.get();
    rd_kafka_DescribeConfigs(client_.get(), &request, 1, nullptr, queue.get());
    const Event result = wait_for_admin_result(queue, operation);
    std::size_t count = 0;
    const auto** topics = rd_kafka_DescribeConfigs_result_resources(result.get(), &count);
    const auto error = count ? rd_kafka_ConfigResource_error(topics[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    // The broker that responded may not have the metadata of a new topic yet.
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && now() < deadline) {
      std::this_thread::sleep_for(admin_retry_delay);
      continue;
    }
    check_error(error, operation);

    Properties configuration;
    const auto** entries = rd_kafka_ConfigResource_configs(topics[0], &count);
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
      const char* value = rd_kafka_ConfigEntry_value(entry);
      if (value) configuration[rd_kafka_ConfigEntry_name(entry)] = value;
    }
    return configuration;
  }
}

Offsets Admin::query_end_offsets(const std::string& topic, int partitions, std::chrono::milliseconds timeout,
                                 ShardSet selected) {
  for (const Time deadline = now() + timeout;;) {
    // Unlike rd_kafka_query_watermark_offsets, this takes one request for all of a broker's partitions.
    const PartitionList list(rd_kafka_topic_partition_list_new(partitions));
    for (int partition = 0; partition < partitions; ++partition) {
      if (partition < shard_count_max && !selected[partition]) continue;
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = RD_KAFKA_OFFSET_END;
    }
    rd_kafka_resp_err_t error =
        rd_kafka_offsets_for_times(client_.get(), list.get(), offsets_request_timeout_ms);
    Offsets offsets(partitions);
    for (const auto& partition : std::span(list->elems, list->cnt)) {
      if (!error) error = partition.err;
      if (!error && partition.offset < 0) error = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
      offsets.at(partition.partition) = partition.offset;
    }
    if (!error) return offsets;
    if (now() > deadline) check_error(error, "find the end of topic " + topic);
    // A partition may have a new leader.
    client_.fetch_metadata(client_.open_topic(topic).get(), offsets_request_timeout_ms);
    std::this_thread::sleep_for(admin_retry_delay);
  }
}

std::int64_t Admin::query_start_offset(const std::string& topic, int partition) {
  std::int64_t start = 0, end = 0;
  check_error(rd_kafka_query_watermark_offsets(client_.get(), topic.c_str(), partition, &start, &end,
                                               offsets_request_timeout_ms),
              "find the start of topic " + topic);
  return start;
}

void Admin::delete_records(const std::string& topic, int partition, std::int64_t offset) {
  constexpr int deletion_timeout_ms = 5'000;
  const PartitionList before(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(before.get(), topic.c_str(), partition)->offset = offset;
  const Owned<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> records(
      rd_kafka_DeleteRecords_new(before.get()));
  rd_kafka_DeleteRecords_t* request = records.get();
  const Queue responses(rd_kafka_queue_new(client_.get()));
  rd_kafka_DeleteRecords(client_.get(), &request, 1, nullptr, responses.get());
  const Event response(rd_kafka_queue_poll(responses.get(), deletion_timeout_ms));
  const std::string operation = "delete records of topic " + topic;
  check_error(response ? rd_kafka_event_error(response.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT, operation);
  check_error(rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(response.get()))
                  ->elems[0]
                  .err,
              operation);
}

}  // namespace waybill::kafka
