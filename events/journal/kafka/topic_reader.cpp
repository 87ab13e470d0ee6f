#include "events/journal/kafka/topic_reader.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "events/journal/kafka/client.hpp"

namespace waybill::kafka {
namespace {

constexpr int topic_query_timeout_ms = 3'000;
constexpr std::size_t prefetch_kib = 16 * 1024;
/// librdkafka also limits its prefetch to 100,000 records. At this weight, that many fill `prefetch_kib`.
constexpr std::size_t prefetched_record_overhead_bytes = 170;

Client::Role make_topic_reader_role(const std::string& group) {
  return {.type = RD_KAFKA_CONSUMER,
          .defaults = {{"group.id", group},
                       {"queued.max.messages.kbytes", std::to_string(prefetch_kib)},
                       {"fetch.wait.max.ms", "100"}},
          .required = {{"isolation.level", "read_committed"},
                       {"auto.offset.reset", "error"},
                       {"check.crcs", "true"},
                       {"enable.partition.eof", "true"},
                       {"enable.auto.commit", "false"},
                       {"enable.auto.offset.store", "false"}}};
}

std::string_view make_byte_view(const void* bytes, std::size_t size) {
  return bytes ? std::string_view(static_cast<const char*>(bytes), size) : std::string_view{};
}

}  // namespace

class TopicReader::Impl {
 public:
  Impl(const KafkaSettings& settings, std::string topic_name, const std::string& group,
       std::function<void()> on_ready)
      : topic(std::move(topic_name)),
        query_client(settings, {.type = RD_KAFKA_PRODUCER}),
        consumer(settings, make_topic_reader_role(group)),
        records(rd_kafka_queue_get_consumer(consumer.get()), std::move(on_ready)) {}

  PartitionList make_list(std::span<const PartitionOffset> offsets) const {
    PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
    for (const auto& [partition, offset] : offsets)
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
    return list;
  }

  [[noreturn]] void throw_read_error(std::string_view cause) const {
    throw std::runtime_error(fmt::format("cannot read topic {}: {}", topic, cause));
  }

  int query_partition_count() const {
    const Metadata metadata =
        query_client.fetch_metadata(query_client.open_topic(topic).get(), topic_query_timeout_ms);
    if (!metadata || metadata->topic_cnt != 1) {
      const std::string failure = query_client.get_last_error();
      throw_read_error(failure.empty() ? "no broker has answered" : failure);
    }
    const rd_kafka_resp_err_t error = metadata->topics[0].err;
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) throw_read_error("it does not exist");
    if (error) throw_read_error(rd_kafka_err2str(error));
    return metadata->topics[0].partition_cnt;
  }

  /// `boundary` is RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END.
  PartitionList query_offsets(const Client& client, std::int64_t boundary) const {
    PartitionList list(rd_kafka_topic_partition_list_new(partition_count));
    for (int partition = 0; partition < partition_count; ++partition)
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = boundary;
    if (const auto error = rd_kafka_offsets_for_times(client.get(), list.get(), topic_query_timeout_ms))
      throw_read_error(rd_kafka_err2str(error));
    for (const auto& entry : std::span(list->elems, list->cnt)) {
      if (!entry.err && entry.offset >= 0) continue;
      throw_read_error(fmt::format("partition {}: {}", entry.partition,
                                   entry.err ? rd_kafka_err2str(entry.err) : "it has no leader"));
    }
    return list;
  }

  /// Before librdkafka 2.2, a fetcher whose queue was full sleeps for a second unless it has a request to
  /// send.
  void wake_fetchers() {
    if (polled_bytes < prefetch_kib * 1024 / 2) return;
    polled_bytes = 0;
    query_offsets(consumer, RD_KAFKA_OFFSET_END);
  }

  Record read_record(const rd_kafka_message_t& message) {
    headers.clear();
    if (rd_kafka_headers_t* list = nullptr; !rd_kafka_message_headers(&message, &list)) {
      const char* name = nullptr;
      const void* value = nullptr;
      std::size_t size = 0;
      while (!rd_kafka_header_get_all(list, headers.size(), &name, &value, &size))
        headers.push_back({name, make_byte_view(value, size)});
    }
    Record record{.partition = message.partition,
                  .offset = message.offset,
                  .timestamp = rd_kafka_message_timestamp(&message, nullptr),
                  .key = make_byte_view(message.key, message.key_len),
                  .headers = headers};
    if (message.payload) record.value = make_byte_view(message.payload, message.len);
    return record;
  }

  const std::string topic;
  /// On the consumer's connection, a query would wait behind an idle fetch.
  const Client query_client;
  const Client consumer;
  const Queue records;
  const Queue commit_results{rd_kafka_queue_new(consumer.get())};
  int partition_count = 0;
  std::size_t polled_bytes = 0;
  std::vector<RecordHeader> headers;
};

void TopicReader::check_settings(KafkaSettings settings) {
  settings.brokers.clear();
  const Client client(settings, make_topic_reader_role("waybill"));
}

TopicReader::TopicReader(const KafkaSettings& settings, const std::string& topic, const std::string& group,
                         std::function<void()> on_ready)
    : impl_(std::make_unique<Impl>(settings, topic, group, std::move(on_ready))) {}

TopicReader::~TopicReader() = default;

std::vector<OffsetRange> TopicReader::query_offset_ranges() {
  impl_->partition_count = impl_->query_partition_count();
  const PartitionList starts = impl_->query_offsets(impl_->query_client, RD_KAFKA_OFFSET_BEGINNING);
  const PartitionList ends = impl_->query_offsets(impl_->query_client, RD_KAFKA_OFFSET_END);
  std::vector<OffsetRange> ranges(impl_->partition_count);
  for (const auto& start : std::span(starts->elems, starts->cnt))
    ranges.at(start.partition).start = start.offset;
  for (const auto& end : std::span(ends->elems, ends->cnt)) ranges.at(end.partition).end = end.offset;
  return ranges;
}

void TopicReader::assign_partitions(std::span<const PartitionOffset> starts) {
  check_error(rd_kafka_assign(impl_->consumer.get(), impl_->make_list(starts).get()),
              "read topic " + impl_->topic);
  impl_->consumer.fetch_metadata(impl_->consumer.open_topic(impl_->topic).get(), topic_query_timeout_ms);
}

bool TopicReader::poll(absl::FunctionRef<void(const Record&)> on_record,
                       absl::FunctionRef<void(PartitionOffset)> on_end) {
  const Message message(rd_kafka_consume_queue(impl_->records.get(), 0));
  if (!message) {
    impl_->wake_fetchers();
    return false;
  }
  if (!message->err) {
    impl_->polled_bytes += message->len + prefetched_record_overhead_bytes;
    on_record(impl_->read_record(*message));
  } else if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    on_end({message->partition, message->offset});
  } else if (message->rkt || message->err == RD_KAFKA_RESP_ERR__FATAL) {
    // Any other error without a topic concerns the group, which reading does not need.
    impl_->throw_read_error(rd_kafka_message_errstr(message.get()));
  }
  return true;
}

void TopicReader::commit_to_group(std::span<const PartitionOffset> offsets) {
  while (const Event result{rd_kafka_queue_poll(impl_->commit_results.get(), 0)}) continue;
  rd_kafka_commit_queue(impl_->consumer.get(), impl_->make_list(offsets).get(), impl_->commit_results.get(),
                        nullptr, nullptr);
}

}  // namespace waybill::kafka
