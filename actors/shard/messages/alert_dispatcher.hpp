// Turns the due alerts into tasks, and coalesces a flood for each subscriber.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <tuple>

#include "actors/shard/messages/alert_receipts.hpp"
#include "actors/shard/messages/publisher.hpp"
#include "actors/shard/state/alert_digests.hpp"

namespace waybill {

class AlertDispatcher {
 public:
  AlertDispatcher(const ShardContext& context, const ShardTime& time, CommitLog& log, AlertDigests& digests,
                  const Subscribers& subscribers, const Publisher& publisher)
      : context_(context),
        time_(time),
        log_(log),
        digests_(digests),
        subscribers_(subscribers),
        publisher_(publisher) {}

  void load_receipts(Entity receipts) { receipts_.load(std::move(receipts)); }
  void dispatch_due_alerts(std::size_t digest_count_max);
  /// A `put` is another shard's digest, and a `remove` acknowledges one that this shard has forwarded.
  void handle_change(const schema::ChangeEntityT& change);

 private:
  /// The domain and the type of the alerts.
  using WindowKey = std::tuple<std::string, std::string, Subscriber>;
  struct Window {
    Timestamp end = 0;
    int alert_count = 0;
  };

  void forward_digest(Entity digest, ShardId home_shard);
  /// For a digest that has no subscriber.
  void distribute_alert(const Entity& unmatched);
  void create_alert_task(const std::string& domain, const Subscriber& subscriber, const AlertDigest& digest);
  Window& get_window(WindowKey key);

  const ShardContext& context_;
  const ShardTime& time_;
  CommitLog& log_;
  AlertDigests& digests_;
  const Subscribers& subscribers_;
  const Publisher& publisher_;
  AlertReceipts receipts_{time_, log_};
  std::map<WindowKey, Window> windows_;
  /// Oldest first.
  std::deque<std::map<WindowKey, Window>::iterator> window_order_;
};

}  // namespace waybill
