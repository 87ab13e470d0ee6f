#include "events/journal/kafka/consumer_group.hpp"

#include <absl/strings/numbers.h>
#include <spdlog/spdlog.h>

#include "events/journal/kafka/topics.hpp"

namespace waybill::kafka {
namespace {

/// The default of the broker's group.min.session.timeout.ms.
constexpr int session_timeout_ms_default = 6'000;

Client::Role make_group_role(KafkaSettings& settings, const std::string& client_id) {
  // The user's client.id applies to every other client.
  settings.properties.erase("client.id");
  return {.type = RD_KAFKA_CONSUMER,
          .defaults = {{"session.timeout.ms", std::to_string(session_timeout_ms_default)},
                       {"heartbeat.interval.ms", "500"},
                       {"coordinator.query.interval.ms", "10000"}},
          .required = {{"client.id", client_id},
                       {"group.id", get_group_name(settings)},
                       {"partition.assignment.strategy", "range"},
                       {"enable.auto.commit", "false"}},
          .events = RD_KAFKA_EVENT_REBALANCE};
}

}  // namespace

std::string get_group_name(const KafkaSettings& settings) { return settings.topic_prefix + ".nodes"; }

std::chrono::milliseconds get_session_timeout(const KafkaSettings& settings) {
  const auto found = settings.properties.find("session.timeout.ms");
  int timeout_ms = 0;
  const bool is_configured =
      found != settings.properties.end() && absl::SimpleAtoi(found->second, &timeout_ms);
  return std::chrono::milliseconds(is_configured ? timeout_ms : session_timeout_ms_default);
}

ConsumerGroup::ConsumerGroup(KafkaSettings settings, const std::string& client_id,
                             std::function<void()> on_ready)
    : topic_(get_journal_topic(settings)),
      session_timeout_(get_session_timeout(settings)),
      consumer_(settings, make_group_role(settings, client_id)),
      queue_(rd_kafka_queue_get_consumer(consumer_.get()), std::move(on_ready)) {}

void ConsumerGroup::join() {
  const PartitionList topics(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(topics.get(), topic_.c_str(), RD_KAFKA_PARTITION_UA);
  check_error(rd_kafka_subscribe(consumer_.get(), topics.get()), "join the consumer group");
}

bool ConsumerGroup::poll() {
  bool has_rebalanced = false;
  while (const Event event{rd_kafka_queue_poll(queue_.get(), 0)}) {
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_REBALANCE) {
      on_rebalance(event.get());
      has_rebalanced = true;
      continue;
    }
    const rd_kafka_resp_err_t error = rd_kafka_event_error(event.get());
    if (error == RD_KAFKA_RESP_ERR__FATAL || error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
        error == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT) {
      throw std::runtime_error(
          fmt::format("cannot join the consumer group: {}", rd_kafka_event_error_string(event.get())));
    }
    if (error) spdlog::warn("consumer group error: {}", rd_kafka_event_error_string(event.get()));
  }
  // A rebalance waits one session timeout for dead members. If it takes much longer, this node is
  // disconnected.
  if (rebalancing_since_ && now() > *rebalancing_since_ + 3 * session_timeout_) {
    rebalancing_since_.reset();
    is_disconnected_ = true;
  }
  return has_rebalanced;
}

void ConsumerGroup::on_rebalance(rd_kafka_event_t* event) {
  if (rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
    if (rd_kafka_assignment_lost(consumer_.get())) is_disconnected_ = true;
    rebalancing_since_ = now();
    rd_kafka_assign(consumer_.get(), nullptr);
    return;
  }
  rebalancing_since_.reset();
  is_disconnected_ = false;
  has_first_partition_ = rd_kafka_topic_partition_list_find(rd_kafka_event_topic_partition_list(event),
                                                            topic_.c_str(), 0) != nullptr;
  const PartitionList empty_assignment(rd_kafka_topic_partition_list_new(0));
  rd_kafka_assign(consumer_.get(), empty_assignment.get());
}

}  // namespace waybill::kafka
