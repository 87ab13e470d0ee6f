#include "tests/events/journal/kafka_probe.hpp"

#include "tests/support/wait.hpp"

namespace waybill::test {

void write_record(const KafkaSettings& settings, const std::string& topic, int partition,
                  const Record& record) {
  const kafka::Client producer(settings, {.type = RD_KAFKA_PRODUCER, .events = RD_KAFKA_EVENT_DR});
  const kafka::Topic handle = producer.open_topic(topic);
  const kafka::Queue reports(rd_kafka_queue_get_main(producer.get()));
  producer.fetch_metadata(handle.get(), default_timeout_ms);
  rd_kafka_produce(handle.get(), partition, RD_KAFKA_MSG_F_COPY, const_cast<char*>(record.value.data()),
                   record.value.size(), record.key.data(), record.key.size(), nullptr);
  const kafka::Event report(rd_kafka_queue_poll(reports.get(), default_timeout_ms));
  kafka::check_error(report ? rd_kafka_event_error(report.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT,
                     "write a record");
}

std::vector<Record> read_records(const KafkaSettings& settings, const std::string& topic) {
  kafka::Admin admin(settings);
  const auto topic_metadata = admin.find_topic(topic);
  if (!topic_metadata) return {};
  const auto end_offsets = admin.query_end_offsets(topic, topic_metadata->partitions,
                                                   std::chrono::milliseconds(default_timeout_ms));
  const kafka::Client consumer(settings,
                               {.type = RD_KAFKA_CONSUMER, .defaults = {{"fetch.wait.max.ms", "5"}}});
  const kafka::Topic handle = consumer.open_topic(topic);
  consumer.fetch_metadata(handle.get(), default_timeout_ms);

  std::vector<Record> records;
  for (int partition = 0; partition < topic_metadata->partitions; ++partition) {
    rd_kafka_consume_start(handle.get(), partition, 0);
    for (std::int64_t offset = 0; offset < end_offsets[partition]; ++offset) {
      const kafka::Message message(rd_kafka_consume(handle.get(), partition, default_timeout_ms));
      kafka::check_error(message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT, "read a record");
      Record& record = records.emplace_back(Record{{static_cast<char*>(message->key), message->key_len},
                                                   {static_cast<char*>(message->payload), message->len}});
      rd_kafka_headers_t* headers = nullptr;
      if (rd_kafka_message_headers(message.get(), &headers)) continue;
      const char* name = nullptr;
      const void* value = nullptr;
      for (std::size_t i = 0, size = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &size); ++i) {
        record.headers[name].assign(static_cast<const char*>(value), size);
      }
    }
    rd_kafka_consume_stop(handle.get(), partition);
  }
  return records;
}

}  // namespace waybill::test
