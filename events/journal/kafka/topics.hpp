// Names, creates and validates waybill's topics.
#pragma once

#include "events/commit/commit.hpp"
#include "events/journal/kafka/admin.hpp"
#include "events/journal/kafka/record_key.hpp"

namespace waybill::kafka {

/// A commit, with room for Kafka's own headers.
inline constexpr std::size_t record_bytes_max = commit_bytes_max + 1'000;

/// Throws if `topic_prefix` is not valid in a topic name.
std::string get_journal_topic(const KafkaSettings& settings);

/// Returns the topic's partition count. Creates a missing topic with `shard_count` partitions, unless that is
/// 0. Throws, naming the setting and the fix, if the topic could lose commits.
ShardId open_journal_topic(Admin& admin, const KafkaSettings& settings, ShardId shard_count);

/// Throws if a setting in `configuration` could lose commits. A setting that is absent is accepted.
void check_journal_topic(const std::string& name, TopicLayout layout, Properties configuration);
int get_journal_replica_count(Admin& admin, const KafkaSettings& settings);

std::string get_barrier_topic(const KafkaSettings& settings);
TopicLayout ensure_barrier_topic(Admin& admin, const KafkaSettings& settings, int replica_count);
/// The key of a record that carries no data, in the journal topic or the barrier topic.
inline constexpr std::string_view barrier_key = "barrier";

inline constexpr std::chrono::milliseconds assignment_retention = std::chrono::hours{1};
std::string get_assignment_topic(const KafkaSettings& settings);
void ensure_assignment_topic(Admin& admin, const KafkaSettings& settings);

std::string get_task_topic(const KafkaSettings& settings, std::string_view domain);
/// Returns the topic's name.
std::string ensure_task_topic(Admin& admin, const KafkaSettings& settings, std::string_view domain);

/// A stream is the records of one published topic. That of a domain's task events has the domain's name.
/// This returns the name of the stream of its entities' changes.
std::string get_change_stream(std::string_view domain);
std::string get_stream_topic(const KafkaSettings& settings, std::string_view stream);
void ensure_stream_topic(Admin& admin, const KafkaSettings& settings, std::string_view stream);

/// For a producer of commits.
Client::Role get_commit_producer_role();
/// With a `rewrite`, the record is a copy.
rd_kafka_resp_err_t produce_commit(rd_kafka_topic_t* topic, const Commit& commit, void* delivery_id,
                                   const std::optional<Rewrite>& rewrite = {});

}  // namespace waybill::kafka
