// Writes records to the task topics and the change topics, as CloudEvents in binary mode.
#pragma once

#include <set>

#include "events/commit/frame.hpp"
#include "events/journal/kafka/admin.hpp"
#include "schemas/event_generated.h"

namespace waybill::kafka {

/// Error messages by stream.
using StreamErrors = std::map<std::string, std::string, std::less<>>;

/// A creation takes the broker far longer than a write, and delays the events of every other stream.
enum class TopicCreation { disabled, enabled };

/// Not thread-safe. Replace it after any error of a send or of `flush`, or later events could be reordered.
class EventProducer {
 public:
  EventProducer(const KafkaSettings& settings, Admin& admin, TopicCreation topic_creation);

  /// Throws if the stream's topic is missing and is not created. The producer stays usable.
  void open_destination(std::string_view stream) { get_destination(stream); }
  /// Both return the size of the record's value, and throw on failure. `body` is an Event.
  std::size_t send_event(std::string_view body);
  /// `json` is the value for the change in `frame`.
  std::size_t send_change(ShardId shard, const Frame& frame, std::string_view json);
  /// Waits until Kafka has acknowledged every record or rejected one, or until `is_expired`. Returns the
  /// streams that have unacknowledged events.
  StreamErrors flush(const std::function<bool()>& is_expired);

 private:
  struct Destination {
    Topic topic;
    std::string stream;
  };

  struct Record {
    std::string_view stream, domain, key, value;
    std::int32_t partition = RD_KAFKA_PARTITION_UA;
    std::string_view id, type, content_type;
    Timestamp at = 0;
    /// Omitted if empty.
    std::string_view traceparent, tracestate;
  };

  void send_record(const Record& record);
  Destination& get_destination(std::string_view stream);
  void collect_errors(StreamErrors& errors);

  const KafkaSettings& settings_;
  Admin& admin_;
  const TopicCreation topic_creation_;
  Client client_;
  Queue reports_;
  std::map<std::string, Destination, std::less<>> destinations_;
  /// The destinations written to since the last `flush`.
  std::set<const Destination*> unflushed_;
  /// Caches the formatted time, which most events of a commit share.
  Timestamp time_ = -1;
  std::string time_text_;
  /// Reused for each record's `ce_source`.
  std::string source_;
};

/// `waybill.task.created`, `waybill.task.interrupt_requested` and so on.
std::string format_cloud_event_type(schema::EventType type);

}  // namespace waybill::kafka
