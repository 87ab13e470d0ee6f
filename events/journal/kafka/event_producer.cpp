#include "events/journal/kafka/event_producer.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <fmt/format.h>

#include "events/journal/kafka/topics.hpp"
#include "events/support/buffers.hpp"
#include "events/task/event_json.hpp"
#include "schemas/entity_generated.h"

namespace waybill::kafka {
namespace {

constexpr const char* no_acknowledgement = "Kafka did not acknowledge the write";

Client::Role get_event_producer_role() {
  return {.type = RD_KAFKA_PRODUCER,
          // `flush` sends one batch per partition. librdkafka 2.0's thread spins while a second batch waits
          // for the acknowledgement of the first.
          .defaults = {{"linger.ms", "1000"},
                       {"compression.codec", "lz4"},
                       // The default partitioner of Kafka's Java client.
                       {"partitioner", "murmur2_random"}},
          // These prevent reordering after a failed batch.
          .required = {{"enable.idempotence", "true"},
                       {"acks", "all"},
                       {"enable.gapless.guarantee", "true"},
                       {"delivery.timeout.ms", "0"},
                       // For `flush`.
                       {"delivery.report.only.error", "true"}},
          .events = RD_KAFKA_EVENT_DR};
}

const std::string& get_cached_event_type(schema::EventType type) {
  static const auto names = [] {
    std::vector<std::string> type_names;
    for (int value = 0; value <= UINT8_MAX; ++value)
      type_names.push_back(format_cloud_event_type(schema::EventType(value)));
    return type_names;
  }();
  return names[static_cast<std::size_t>(type)];
}

}  // namespace

std::string format_cloud_event_type(schema::EventType type) {
  std::string name = "waybill.task.";
  for (const char character : std::string_view(schema::EnumNameEventType(type))) {
    if (absl::ascii_isupper(character) && name.back() != '.') name += '_';
    name += absl::ascii_tolower(character);
  }
  return name;
}

EventProducer::EventProducer(const KafkaSettings& settings, Admin& admin, TopicCreation topic_creation)
    : settings_(settings),
      admin_(admin),
      topic_creation_(topic_creation),
      client_(settings, get_event_producer_role()),
      reports_(rd_kafka_queue_get_main(client_.get())) {}

EventProducer::Destination& EventProducer::get_destination(std::string_view stream) {
  if (const auto found = destinations_.find(stream); found != destinations_.end()) return found->second;
  if (topic_creation_ == TopicCreation::enabled) ensure_stream_topic(admin_, settings_, stream);
  const std::string name = get_stream_topic(settings_, stream);
  Destination created{client_.open_topic(name), std::string(stream)};
  // Not through `admin_`, whose requests queue behind the other thread's topic creations.
  const Metadata metadata = client_.fetch_metadata(created.topic.get(), 1'000);
  if (topic_creation_ == TopicCreation::disabled) {
    check_error(metadata && metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__TIMED_OUT,
                "look up topic " + name);
  }
  return destinations_[std::string(stream)] = std::move(created);
}

std::size_t EventProducer::send_event(std::string_view body) {
  const auto& event = get_root<schema::Event>(body);
  const std::string_view task = to_view(event.task()), domain = to_view(event.domain());
  const schema::TaskSpec* spec = event.spec();
  std::string json;
  if (settings_.json_values) body = json = event_json(event);
  send_record({.stream = domain,
               .domain = domain,
               .key = task,
               .value = body,
               .id = absl::StrCat(absl::string_view(task.data(), task.size()), "/", event.seq()),
               .type = get_cached_event_type(event.type()),
               .content_type = settings_.json_values ? "application/json" : "application/x-flatbuffers",
               .at = event.at(),
               .traceparent = to_view(spec ? spec->traceparent() : event.traceparent()),
               .tracestate = to_view(spec ? spec->tracestate() : event.tracestate())});
  return body.size();
}

std::size_t EventProducer::send_change(ShardId shard, const Frame& frame, std::string_view json) {
  const auto& change = get_root<schema::Change>(frame.body);
  const std::string_view domain = to_view(change.entity()->domain());
  const char* subject = EnumNameSubject(change.entity()->subject());
  const char* verb = EnumNameVerb(change.verb());
  // With the verb in the key, compaction keeps an entity's last `put`, which has its settings. The keys of
  // one entity must stay in order, so they share a partition.
  send_record({.stream = get_change_stream(domain),
               .domain = domain,
               .key = fmt::format("{}/{}/{}", subject, to_view(change.entity()->name()), verb),
               .value = json,
               .partition = 0,
               .id = fmt::format("{}/{}", shard, frame.position),
               .type = fmt::format("waybill.change.{}.{}", subject, verb),
               .content_type = "application/json",
               .at = change.at()});
  return json.size();
}

void EventProducer::send_record(const Record& record) {
  Destination& destination = get_destination(record.stream);
  if (std::exchange(time_, record.at) != record.at) time_text_ = format_time(time_);
  source_.assign("/").append(settings_.topic_prefix).append("/").append(record.domain);

  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(rd_kafka_headers_new(8));
  const auto add_header = [&](std::string_view name, std::string_view value) {
    if (!value.empty())
      rd_kafka_header_add(headers.get(), name.data(), name.size(), value.data(), value.size());
  };
  add_header("ce_specversion", "1.0");
  add_header("ce_id", record.id);
  add_header("ce_source", source_);
  add_header("ce_type", record.type);
  add_header("ce_time", time_text_);
  add_header("content-type", record.content_type);
  add_header("ce_traceparent", record.traceparent);
  add_header("ce_tracestate", record.tracestate);

  const rd_kafka_vu_t fields[] = {
      {RD_KAFKA_VTYPE_RKT, {.rkt = destination.topic.get()}},
      {RD_KAFKA_VTYPE_PARTITION, {.i32 = record.partition}},
      {RD_KAFKA_VTYPE_OPAQUE, {.ptr = &destination}},
      {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {const_cast<char*>(record.key.data()), record.key.size()}}},
      {RD_KAFKA_VTYPE_VALUE, {.mem = {const_cast<char*>(record.value.data()), record.value.size()}}},
      {RD_KAFKA_VTYPE_HEADERS, {.headers = headers.get()}}};
  const Owned<rd_kafka_error_t, rd_kafka_error_destroy> error(
      rd_kafka_produceva(client_.get(), fields, std::size(fields)));
  if (error)
    check_error(rd_kafka_error_code(error.get()),
                absl::StrCat("write to ", rd_kafka_topic_name(destination.topic.get())));
  // The record owns them now.
  std::ignore = headers.release();
  unflushed_.insert(&destination);
}

// A failed record stays in flight until its delivery report is polled, so rd_kafka_flush cannot succeed
// before.
StreamErrors EventProducer::flush(const std::function<bool()>& is_expired) {
  constexpr int poll_ms = 50;
  constexpr std::chrono::seconds purge_timeout{1};
  StreamErrors errors;
  const auto destinations = std::exchange(unflushed_, {});
  if (destinations.empty()) return errors;
  do {
    if (!rd_kafka_flush(client_.get(), poll_ms)) return errors;
    collect_errors(errors);
  } while (errors.empty() && !is_expired());

  // A purge reports each unacknowledged record as failed, which identifies its stream.
  for (const Time deadline = now() + purge_timeout; now() < deadline;) {
    rd_kafka_purge(client_.get(),
                   RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
    collect_errors(errors);
    if (!rd_kafka_flush(client_.get(), poll_ms)) return errors;
  }
  for (const Destination* unflushed : destinations) errors.try_emplace(unflushed->stream, no_acknowledgement);
  return errors;
}

void EventProducer::collect_errors(StreamErrors& errors) {
  while (const Event event{rd_kafka_queue_poll(reports_.get(), 0)}) {
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) continue;
    while (const rd_kafka_message_t* report = rd_kafka_event_message_next(event.get())) {
      const bool is_purged =
          report->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE || report->err == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
      errors.try_emplace(static_cast<const Destination*>(report->_private)->stream,
                         is_purged ? no_acknowledgement : rd_kafka_err2str(report->err));
    }
  }
}

}  // namespace waybill::kafka
