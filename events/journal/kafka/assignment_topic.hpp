// Writes and reads PREFIX.assignments.
#pragma once

#include "events/journal/kafka/assignment_record.hpp"
#include "events/journal/kafka/client.hpp"

namespace waybill::kafka {

/// Not thread-safe. Only the constructor blocks.
class AssignmentTopic {
 public:
  /// Reads from the oldest record. `on_ready` is called, on any thread, when `poll_records` has input.
  AssignmentTopic(const KafkaSettings& settings, ShardId shard_count, std::function<void()> on_ready);
  ~AssignmentTopic();

  /// The record may be lost, so repeat it unless `poll_records` returns it. Records are never reordered.
  void write_record(const AssignmentRecord& record);
  /// Skips foreign records. Throws if the ACLs deny access to the topic.
  std::vector<AssignmentRecord> poll_records();

 private:
  void report_error(rd_kafka_resp_err_t error, std::string_view operation) const;

  const std::string name_;
  const ShardId shard_count_;
  Client producer_;
  Client consumer_;
  Topic producer_topic_;
  Topic consumer_topic_;
  Queue reports_;
  Queue records_;
};

}  // namespace waybill::kafka
