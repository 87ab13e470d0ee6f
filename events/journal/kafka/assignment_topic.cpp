#include "events/journal/kafka/assignment_topic.hpp"

#include <spdlog/spdlog.h>

#include "events/journal/kafka/topics.hpp"

namespace waybill::kafka {
namespace {

Client::Role get_assignment_producer_role() {
  return {.type = RD_KAFKA_PRODUCER,
          .defaults = {{"linger.ms", "0"},
                       {"message.timeout.ms", "2000"},
                       {"request.timeout.ms", "2000"},
                       {"max.in.flight.requests.per.connection", "1"}},
          .required = {{"acks", "all"}},
          .events = RD_KAFKA_EVENT_DR};
}

Client::Role get_assignment_consumer_role() {
  return {.type = RD_KAFKA_CONSUMER,
          .defaults = {{"fetch.error.backoff.ms", "100"},
                       {"topic.metadata.refresh.interval.ms", "5000"},
                       {"auto.offset.reset", "earliest"}},
          .required = {{"enable.auto.commit", "false"}}};
}

}  // namespace

AssignmentTopic::AssignmentTopic(const KafkaSettings& settings, ShardId shard_count,
                                 std::function<void()> on_ready)
    : name_(get_assignment_topic(settings)),
      shard_count_(shard_count),
      producer_(settings, get_assignment_producer_role()),
      consumer_(settings, get_assignment_consumer_role()),
      producer_topic_(producer_.open_topic(name_)),
      consumer_topic_(consumer_.open_topic(name_)),
      reports_(rd_kafka_queue_get_main(producer_.get())),
      records_(rd_kafka_queue_new(consumer_.get()), std::move(on_ready)) {
  producer_.fetch_metadata(producer_topic_.get(), 1'000);
  consumer_.fetch_metadata(consumer_topic_.get(), 1'000);
  if (rd_kafka_consume_start_queue(consumer_topic_.get(), 0, RD_KAFKA_OFFSET_BEGINNING, records_.get()))
    check_error(rd_kafka_last_error(), "read topic " + name_);
}

AssignmentTopic::~AssignmentTopic() { rd_kafka_consume_stop(consumer_topic_.get(), 0); }

void AssignmentTopic::write_record(const AssignmentRecord& record) {
  std::string bytes = encode_assignment_record(record);
  if (rd_kafka_produce(producer_topic_.get(), 0, RD_KAFKA_MSG_F_COPY, bytes.data(), bytes.size(), nullptr, 0,
                       nullptr))
    report_error(rd_kafka_last_error(), "write to");
}

std::vector<AssignmentRecord> AssignmentTopic::poll_records() {
  while (const Event event{rd_kafka_queue_poll(reports_.get(), 0)}) {
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) continue;
    while (const rd_kafka_message_t* report = rd_kafka_event_message_next(event.get()))
      report_error(report->err, "write to");
  }
  std::vector<AssignmentRecord> records;
  while (const Message message{rd_kafka_consume_queue(records_.get(), 0)}) {
    if (message->err) {
      report_error(message->err, "read");
    } else if (auto record = parse_assignment_record(
                   {static_cast<const char*>(message->payload), message->len}, shard_count_)) {
      records.push_back(std::move(*record));
    } else {
      spdlog::warn("skipping offset {} of topic {}, which is not a status or a plan for this journal",
                   message->offset, name_);
    }
  }
  return records;
}

void AssignmentTopic::report_error(rd_kafka_resp_err_t error, std::string_view operation) const {
  if (!error || error == RD_KAFKA_RESP_ERR__PARTITION_EOF) return;
  const std::string message =
      fmt::format("cannot {} topic {}: {}", operation, name_, rd_kafka_err2str(error));
  if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) throw std::runtime_error(message);
  // EndOffsetFinder reports an unreachable broker once.
  spdlog::log(error == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT ? spdlog::level::debug : spdlog::level::warn,
              message);
}

}  // namespace waybill::kafka
