#include "events/journal/kafka/commit_stream.hpp"

#include "events/journal/kafka/topics.hpp"

namespace waybill::kafka {
namespace {

/// The shard's new commits queue behind these bytes.
constexpr std::size_t streamed_bytes_max = 4 << 20;
constexpr std::chrono::seconds stream_timeout{60};
constexpr int stream_poll_ms = 100;

Client::Role get_stream_role() {
  Client::Role role = get_commit_producer_role();
  role.required.insert({{"enable.gapless.guarantee", "true"}, {"delivery.timeout.ms", "0"}});
  role.defaults = {};
  return role;
}

}  // namespace

CommitStream::CommitStream(const KafkaSettings& settings, std::function<bool()> is_cancelled)
    : client_(settings, get_stream_role()),
      topic_(client_.open_topic(get_journal_topic(settings))),
      reports_(rd_kafka_queue_get_main(client_.get())),
      is_cancelled_(std::move(is_cancelled)) {
  client_.fetch_metadata(topic_.get(), 1'000);
}

void CommitStream::write(const Commit& commit, const std::optional<Rewrite>& rewrite) {
  wait_until_in_flight_at_most(streamed_bytes_max);
  check_error(produce_commit(topic_.get(), commit, nullptr, rewrite), "write the journal to Kafka");
  in_flight_bytes_ += commit.bytes().size();
}

std::int64_t CommitStream::finish() {
  wait_until_in_flight_at_most(0);
  return end_offset_;
}

void CommitStream::wait_until_in_flight_at_most(std::size_t byte_count) {
  for (Time deadline = now() + stream_timeout; in_flight_bytes_ > byte_count;) {
    if (is_cancelled_ && is_cancelled_()) throw std::runtime_error("the copy was cancelled");
    const Event event(rd_kafka_queue_poll(reports_.get(), stream_poll_ms));
    if (!event) {
      if (now() > deadline) check_error(RD_KAFKA_RESP_ERR__TIMED_OUT, "write the journal to Kafka");
      continue;
    }
    deadline = now() + stream_timeout;
    check_error(rd_kafka_event_error(event.get()), "write the journal to Kafka");
    while (const rd_kafka_message_t* report = rd_kafka_event_message_next(event.get())) {
      in_flight_bytes_ -= report->len;
      end_offset_ = std::max(end_offset_, report->offset + 1);
    }
  }
}

}  // namespace waybill::kafka
