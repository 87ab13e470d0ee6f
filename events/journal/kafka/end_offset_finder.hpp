// Finds the end offsets of the journal topic, with one query per batch of requests.
#pragma once

#include <thread>

#include "events/journal/kafka/barriers.hpp"
#include "events/support/mailbox.hpp"

namespace waybill::kafka {

class EndOffsetFinder {
 public:
  /// Only the requested shards' offsets are valid. They are empty if Kafka did not respond within a few
  /// seconds.
  using Callback = std::function<void(const Offsets&)>;

  /// Unless the journal `is_replicated`, no broker can be deposed, and no barrier is written.
  EndOffsetFinder(Admin& admin, const KafkaSettings& settings, ShardId shard_count, bool is_replicated);
  ~EndOffsetFinder();

  /// Thread-safe. Calls `callback`, on any thread, with the result of a query that started after this call.
  void request_end_offsets(ShardSet shards, Callback callback);

 private:
  struct Request {
    ShardSet shards;
    Callback callback;
  };

  Offsets find_end_offsets(ShardSet shards, std::chrono::milliseconds timeout);
  void run();

  Admin& admin_;
  const std::string topic_;
  const ShardId shard_count_;
  Mailbox<Request> requests_;
  std::optional<BarrierReader> barriers_;
  std::thread thread_;
};

}  // namespace waybill::kafka
