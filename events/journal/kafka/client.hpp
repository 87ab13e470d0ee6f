// RAII wrappers for librdkafka's handles.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include <librdkafka/rdkafka.h>

#include "events/commit/ids.hpp"
#include "events/journal/kafka/kafka_settings.hpp"

namespace waybill::kafka {

using Time = std::chrono::steady_clock::time_point;
inline Time now() { return std::chrono::steady_clock::now(); }

template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const { destroy(handle); }
};
template <class Handle, auto destroy>
using Owned = std::unique_ptr<Handle, Destroy<destroy>>;

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Message = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;
using Topic = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

using Properties = std::map<std::string, std::string>;

/// Throws "cannot `operation`: Kafka's message" if `error` is set.
void check_error(rd_kafka_resp_err_t error, const std::string& operation);

class Queue {
 public:
  /// `on_ready` is called, on one of librdkafka's threads, when the queue is no longer empty.
  explicit Queue(rd_kafka_queue_t* handle, std::function<void()> on_ready = {});
  Queue(const Queue&) = delete;
  ~Queue();

  rd_kafka_queue_t* get() const { return handle_; }

 private:
  rd_kafka_queue_t* handle_;
  std::function<void()> on_ready_;
};

/// A producer or a consumer. Destroy its topics and queues first.
class Client {
 public:
  struct Role {
    rd_kafka_type_t type;
    /// The user's settings override these.
    Properties defaults;
    /// The journal's guarantees depend on these, so a conflicting user setting is rejected.
    Properties required;
    /// The RD_KAFKA_EVENT_ types that the owner polls from the client's queue.
    int events = 0;
  };

  Client(const KafkaSettings& settings, const Role& role);
  Client(const Client&) = delete;
  /// Waits with a short timeout, because closing can hang while the broker is unreachable.
  ~Client();

  rd_kafka_t* get() const { return handle_; }
  Topic open_topic(const std::string& name) const;
  /// Fetches the metadata of `topic`, or only of the brokers if it is null. Returns null on failure. Without
  /// this call, a new client may wait a second before it connects.
  Metadata fetch_metadata(rd_kafka_topic_t* topic, int timeout_ms) const;
  /// Returns the last connection error, or an empty string.
  std::string get_last_error() const;

 private:
  struct Log;
  std::unique_ptr<Log> log_;
  rd_kafka_t* handle_;
};

}  // namespace waybill::kafka
