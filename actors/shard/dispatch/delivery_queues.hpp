// Keeps a shard's delivery queues, and tracks their drains. The rules are in events/queue.
#pragma once

#include <map>
#include <set>

#include "actors/shard/state/commit_log.hpp"
#include "actors/shard/state/dispatch_queues.hpp"
#include "events/queue/decide.hpp"

namespace waybill {

/// A parameter `partner` is a partner's dispatch queue.
class DeliveryQueues {
 public:
  DeliveryQueues(const ShardTime& time, CommitLog& log, DispatchQueues& dispatch_queues)
      : time_(time), log_(log), dispatch_queues_(dispatch_queues) {}

  void load(Entity queue);
  Reply handle_change(const Request& request, schema::ChangeEntityT& change);

  /// Null if there is none.
  const Entity* find(const std::string& domain, const std::string& name) const;
  /// Throws the RequestError for a request that names an unknown queue.
  void check_exists(const std::string& domain, const std::string& name) const;
  std::vector<DispatchQueue*> list_partners(const std::string& domain, const std::string& name) const;

  /// Adds a partner to the queue that its settings name, or removes it. They do nothing if it names none.
  void attach_partner(DispatchQueue& partner);
  void detach_partner(DispatchQueue& partner);

  const Entity& get_partner_queue(const DispatchQueue& partner) const {
    return queues_.at(make_key(partner)).entity;
  }
  /// Appends the partner's outcomes to its queue's counts, so that they survive a restart.
  void record_drain_outcomes(DispatchQueue& partner, bool is_skipped = false);
  /// `is_blocked` is for an ordered partner whose first delivery could not be attempted.
  void finish_partner_drain(DispatchQueue& partner, bool is_blocked = false);

  std::optional<Timestamp> get_next_due() const;
  /// Starts the drains of at most `count_max` queues whose cron is due.
  void start_due_drains(std::size_t count_max);

 private:
  /// Domain and name.
  using Key = std::pair<std::string, std::string>;
  struct Queue {
    Entity entity;
    /// By serial.
    std::map<std::uint64_t, DispatchQueue*> partners;
    std::size_t draining_count = 0;
  };

  static Key make_key(const DispatchQueue& partner) {
    return Key(partner.key.domain, partner.get_delivery_queue());
  }
  void execute(Queue& queue, const QueueCommand& command, std::string_view by = by_server);
  void record_change(Queue& queue, const EntityChange& change);
  void schedule_drain(const Entity& queue);
  void start_drain(Queue& queue, bool is_scheduled, std::string_view by, std::string idempotency_key = {});
  void start_partner_drain(Queue& queue, DispatchQueue& partner);

  const ShardTime& time_;
  CommitLog& log_;
  DispatchQueues& dispatch_queues_;
  std::map<Key, Queue> queues_;
  std::set<std::pair<Timestamp, Key>> next_drains_;
};

}  // namespace waybill
