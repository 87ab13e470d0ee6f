// This node's member of the consumer group, which detects failed nodes and selects the coordinator. It
// fetches no records.
#pragma once

#include "events/journal/kafka/kafka_journal.hpp"
#include "events/journal/kafka/shard_ownership.hpp"

namespace waybill::kafka {

std::string get_group_name(const KafkaSettings& settings);
/// Returns how long a node without heartbeats stays in the group.
std::chrono::milliseconds get_session_timeout(const KafkaSettings& settings);

/// Only the journal's thread uses it. The destructor leaves the group.
class ConsumerGroup {
 public:
  /// `on_ready` is called, on any thread, when there is something to `poll`.
  ConsumerGroup(KafkaSettings settings, const std::string& client_id, std::function<void()> on_ready);

  void join();

  /// Returns whether nodes may have joined or left.
  bool poll();
  /// Whether the group has assigned partition 0 to this node. A rebalance changes it only when it completes.
  bool is_coordinator() const { return has_first_partition_ && !is_disconnected_; }
  /// Whether the node lost its membership, and has not rejoined.
  bool is_disconnected() const { return is_disconnected_; }

 private:
  void on_rebalance(rd_kafka_event_t* event);

  const std::string topic_;
  const std::chrono::milliseconds session_timeout_;
  Client consumer_;
  Queue queue_;
  std::optional<Time> rebalancing_since_;
  bool has_first_partition_ = false;
  bool is_disconnected_ = false;
};

}  // namespace waybill::kafka
