#include "tests/support/broker.hpp"

#include <cstdlib>
#include <random>
#include <vector>

#include <librdkafka/rdkafka.h>

#include "events/commit/ids.hpp"

namespace waybill::test {

bool is_kafka_journal() {
  const char* journal = std::getenv("WAYBILL_TEST_JOURNAL");
  return journal && std::string_view(journal) == "kafka";
}

std::string get_test_brokers() {
  const char* brokers = std::getenv("WAYBILL_TEST_KAFKA");
  return brokers && *brokers ? brokers : "127.0.0.1:9092";
}

std::string make_topic_prefix() {
  std::random_device random;
  return "test-" + format_id(std::uint64_t{random()} << 32 | random());
}

void delete_topics(const std::string& prefix) {
  constexpr int timeout_ms = 5'000;
  rd_kafka_conf_t* settings = rd_kafka_conf_new();
  rd_kafka_conf_set(settings, "bootstrap.servers", get_test_brokers().c_str(), nullptr, 0);
  rd_kafka_conf_set(settings, "log_level", "0", nullptr, 0);
  rd_kafka_t* client = rd_kafka_new(RD_KAFKA_PRODUCER, settings, nullptr, 0);
  if (!client) return;

  std::vector<rd_kafka_DeleteTopic_t*> topics;
  if (const rd_kafka_metadata_t* metadata = nullptr;
      !rd_kafka_metadata(client, 1, nullptr, &metadata, timeout_ms)) {
    for (int index = 0; index < metadata->topic_cnt; ++index) {
      const char* name = metadata->topics[index].topic;
      if (std::string_view(name).starts_with(prefix + ".")) topics.push_back(rd_kafka_DeleteTopic_new(name));
    }
    rd_kafka_metadata_destroy(metadata);
  }
  if (!topics.empty()) {
    rd_kafka_queue_t* replies = rd_kafka_queue_new(client);
    rd_kafka_DeleteTopics(client, topics.data(), topics.size(), nullptr, replies);
    rd_kafka_event_destroy(rd_kafka_queue_poll(replies, timeout_ms));
    rd_kafka_queue_destroy(replies);
    rd_kafka_DeleteTopic_destroy_array(topics.data(), topics.size());
  }
  rd_kafka_destroy(client);
}

}  // namespace waybill::test
