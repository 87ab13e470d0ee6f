#include "events/journal/kafka/barriers.hpp"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "events/journal/kafka/topics.hpp"

namespace waybill::kafka {
namespace {

constexpr std::chrono::milliseconds barrier_timeout{3'000};
constexpr std::chrono::milliseconds invalidation_timeout{1'000};
constexpr int barrier_metadata_timeout_ms = 500;
constexpr ShardSet first_partition{1};

int get_remaining_ms(Time deadline) {
  return std::max<int>(0, std::chrono::ceil<std::chrono::milliseconds>(deadline - now()).count());
}

Client::Role get_barrier_producer_role() {
  return {.type = RD_KAFKA_PRODUCER,
          .defaults = {{"linger.ms", "0"},
                       {"message.timeout.ms", std::to_string(barrier_timeout.count())},
                       {"request.timeout.ms", std::to_string(barrier_timeout.count())}},
          .required = {{"acks", "all"}, {"delivery.report.only.error", "false"}},
          .events = RD_KAFKA_EVENT_DR};
}

Client::Role get_barrier_consumer_role() {
  return {.type = RD_KAFKA_CONSUMER,
          .defaults = {{"fetch.error.backoff.ms", "100"}},
          .required = {{"auto.offset.reset", "error"}, {"enable.auto.commit", "false"}}};
}

}  // namespace

BarrierProducer::BarrierProducer(const KafkaSettings& settings, const std::string& topic)
    : client_(settings, get_barrier_producer_role()),
      topic_(client_.open_topic(topic)),
      reports_(rd_kafka_queue_get_main(client_.get())) {
  client_.fetch_metadata(topic_.get(), barrier_metadata_timeout_ms);
}

std::map<int, std::int64_t> BarrierProducer::write_barriers(ShardSet partitions) {
  return write_records(partitions, barrier_key);
}

void BarrierProducer::write_invalidation(ShardSet shards) {
  write_records(first_partition, std::to_string(shards.to_ullong()));
}

std::map<int, std::int64_t> BarrierProducer::write_records(ShardSet partitions, std::string_view key) try {
  const std::string action = fmt::format("write a barrier to topic {}", rd_kafka_topic_name(topic_.get()));
  void* const opaque = reinterpret_cast<void*>(++call_id_);
  for (int partition = 0; partition < shard_count_max; ++partition) {
    if (partitions[partition] &&
        rd_kafka_produce(topic_.get(), partition, 0, nullptr, 0, key.data(), key.size(), opaque)) {
      check_error(rd_kafka_last_error(), action);
    }
  }
  std::map<int, std::int64_t> offsets;
  for (const Time deadline = now() + barrier_timeout; offsets.size() < partitions.count();) {
    const Event event(rd_kafka_queue_poll(reports_.get(), get_remaining_ms(deadline)));
    if (!event) check_error(RD_KAFKA_RESP_ERR__TIMED_OUT, action);
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) continue;
    while (const rd_kafka_message_t* report = rd_kafka_event_message_next(event.get())) {
      if (report->_private != opaque) continue;
      check_error(report->err, action);
      if (report->offset < 0) check_error(RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE, action);
      offsets[report->partition] = report->offset;
    }
  }
  return offsets;
} catch (const std::runtime_error&) {
  // A deposed leader does not redirect its clients.
  client_.fetch_metadata(topic_.get(), barrier_metadata_timeout_ms);
  throw;
}

BarrierReader::BarrierReader(const KafkaSettings& settings, ShardId shard_count)
    : barrier_producer_(settings, get_barrier_topic(settings)),
      journal_producer_(settings, get_journal_topic(settings)),
      consumer_(settings, get_barrier_consumer_role()),
      topic_(consumer_.open_topic(get_barrier_topic(settings))),
      end_offsets_(shard_count) {}

Offsets BarrierReader::find_end_offsets(ShardSet shards) {
  const std::int64_t barrier_offset = barrier_producer_.write_barriers(first_partition).at(0);
  if (!consume_invalidations(barrier_offset)) {
    valid_shards_.reset();
    stop_consuming();
    consumer_.fetch_metadata(topic_.get(), barrier_metadata_timeout_ms);
    if (rd_kafka_consume_start(topic_.get(), 0, barrier_offset + 1))
      check_error(rd_kafka_last_error(), "read the barrier topic");
    next_offset_ = barrier_offset + 1;
  }
  for (const auto& [shard, offset] : journal_producer_.write_barriers(shards & ~valid_shards_)) {
    end_offsets_[shard] = offset + 1;
    valid_shards_.set(shard);
  }
  return end_offsets_;
}

bool BarrierReader::consume_invalidations(std::int64_t barrier_offset) {
  if (!next_offset_ || barrier_offset < *next_offset_) return false;
  for (const Time deadline = now() + invalidation_timeout; *next_offset_ <= barrier_offset; ++*next_offset_) {
    const Message record(rd_kafka_consume(topic_.get(), 0, get_remaining_ms(deadline)));
    if (!record || record->err || record->offset != *next_offset_) return false;
    std::uint64_t shard_mask = 0;
    if (absl::SimpleAtoi({static_cast<const char*>(record->key), record->key_len}, &shard_mask))
      valid_shards_ &= ~ShardSet(shard_mask);
  }
  return true;
}

void BarrierReader::stop_consuming() {
  if (std::exchange(next_offset_, std::nullopt)) rd_kafka_consume_stop(topic_.get(), 0);
}

}  // namespace waybill::kafka
