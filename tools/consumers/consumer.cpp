// Prints the events of a task topic: example_consumer BROKERS TOPIC
#include <array>
#include <iostream>
#include <map>
#include <string>

#include <librdkafka/rdkafka.h>

#include "schemas/event_generated.h"

namespace {

rd_kafka_t* subscribe(const char* brokers, const char* topic) {
  rd_kafka_conf_t* settings = rd_kafka_conf_new();
  rd_kafka_conf_set(settings, "bootstrap.servers", brokers, nullptr, 0);
  rd_kafka_conf_set(settings, "group.id", (std::string(topic) + ".example-cpp").c_str(), nullptr, 0);
  rd_kafka_conf_set(settings, "auto.offset.reset", "earliest", nullptr, 0);
  std::array<char, 512> error{};
  rd_kafka_t* consumer = rd_kafka_new(RD_KAFKA_CONSUMER, settings, error.data(), error.size());
  if (!consumer) {
    std::cerr << error.data() << '\n';
    return nullptr;
  }
  rd_kafka_poll_set_consumer(consumer);
  rd_kafka_topic_partition_list_t* topics = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
  rd_kafka_subscribe(consumer, topics);
  rd_kafka_topic_partition_list_destroy(topics);
  return consumer;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: example_consumer BROKERS TOPIC\n";
    return 2;
  }
  rd_kafka_t* consumer = subscribe(argv[1], argv[2]);
  if (!consumer) return 1;

  // Delivery is at least once. Store this in the same transaction as the effects of each event.
  std::map<std::string, std::uint32_t> last_seq;
  while (rd_kafka_message_t* record = rd_kafka_consumer_poll(consumer, -1)) {
    if (record->err) {
      std::cerr << rd_kafka_message_errstr(record) << '\n';
    } else {
      // A copy is aligned, as FlatBuffers needs.
      const std::string value(static_cast<const char*>(record->payload), record->len);
      const auto& event = *waybill::schema::GetEvent(value.data());
      if (std::uint32_t& last = last_seq[event.task()->str()]; event.seq() > last) {
        last = event.seq();
        std::cout << event.task()->str() << '/' << event.seq() << ' ' << EnumNameEventType(event.type())
                  << ' ' << EnumNameStatus(event.status()) << '\n'
                  << std::flush;
      }
    }
    rd_kafka_message_destroy(record);
  }
}
