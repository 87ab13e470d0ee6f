// Creates and describes Kafka topics.
#pragma once

#include <optional>
#include <vector>

#include "events/journal/kafka/client.hpp"

namespace waybill::kafka {

/// For each partition, the offset that its next record will have.
using Offsets = std::vector<std::int64_t>;

inline constexpr int broker_default_replicas = -1;

struct TopicLayout {
  int partitions;
  int replicas;
};

/// Thread-safe. Every call blocks, and throws on failure.
class Admin {
 public:
  /// Throws within seconds, naming the cause, if no broker responds.
  explicit Admin(const KafkaSettings& settings);

  const Client& client() const { return client_; }
  /// The brokers that were live at construction.
  int get_broker_count() const { return broker_count_; }

  /// Returns nullopt if the topic does not exist.
  std::optional<TopicLayout> find_topic(const std::string& name);
  /// Waits until the metadata of a newly created topic has propagated.
  TopicLayout wait_for_topic(const std::string& name);
  /// Creates the topic if it is missing. If the broker rejects `configuration`, it tries again without the
  /// `segment.*` settings, and then without `unclean.leader.election.enable` too.
  TopicLayout ensure_topic(const std::string& name, int partitions, Properties configuration,
                           int replicas = broker_default_replicas);
  Properties get_topic_configuration(const std::string& name);

  /// Returns the offsets that the partition leaders report. A deposed leader's offset is stale.
  /// The partitions that are not in `selected` are not queried, and have offset 0.
  Offsets query_end_offsets(const std::string& topic, int partitions, std::chrono::milliseconds timeout,
                            ShardSet selected = ShardSet().set());
  std::int64_t query_start_offset(const std::string& topic, int partition);
  /// Deletes the partition's records before `offset`.
  void delete_records(const std::string& topic, int partition, std::int64_t offset);

 private:
  void create_topic(const std::string& name, TopicLayout layout, Properties configuration);
  /// Returns the error code and the broker's message.
  std::pair<rd_kafka_resp_err_t, std::string> request_topic(const std::string& name, TopicLayout layout,
                                                            const Properties& configuration);

  Client client_;
  int broker_count_ = 0;
};

}  // namespace waybill::kafka
