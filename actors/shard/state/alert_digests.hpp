// Stores the alerts that have not become tasks yet, so that a crash loses none.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "actors/shard/state/commit_log.hpp"
#include "actors/shard/state/subscribers.hpp"
#include "events/message/alerts.hpp"

namespace waybill {

/// An alert first enters a digest of its own type and subject, in the commit of its cause. AlertDispatcher
/// then moves it to a digest for each subscriber.
class AlertDigests {
 public:
  AlertDigests(const ShardContext& context, const ShardTime& time, CommitLog& log,
               const Subscribers& subscribers)
      : context_(context), time_(time), log_(log), subscribers_(subscribers) {}

  void load(Entity digest);

  /// Call it within the CommitLog::Step of the cause. A time of 0 in `alert` is now.
  void raise_alert(std::string_view domain, std::string_view type, Alert alert);
  /// Call it within a Step. `due_at` applies only if `subscriber` has no open digest of the type.
  void add_for_subscriber(std::string_view domain, std::string_view type, const Subscriber& subscriber,
                          const Alert& alert, Timestamp due_at);

  /// Returns a copy of a digest that is due, which accepts no more alerts. It is due again in `retry_ms`,
  /// unless it is removed.
  std::optional<Entity> close_due_digest(Millis retry_ms);
  /// Ignores an unknown name.
  void remove_digest(const std::string& name);
  /// Call it within the Step that passes the digest's alert to `subscriber`.
  void advance_cursor(const std::string& name, const Subscriber& subscriber);

  /// The id of the domain's oldest digest that has no subscriber. There must be one.
  TaskId get_oldest_unmatched(std::string_view domain) const;
  std::optional<Timestamp> get_next_due() const;

 private:
  void add_to_open_digest(std::string_view domain, AlertDigest settings, const Alert& alert);
  /// A flood changes only counts and cursors, which are written once for each commit.
  void defer_change(const Entity& digest);
  void write_change(ChangeType type, const Entity& digest);

  const ShardContext& context_;
  const ShardTime& time_;
  CommitLog& log_;
  const Subscribers& subscribers_;
  /// By name. Names increase with time.
  std::map<std::string, Entity> digests_;
  /// The names of the digests that accept alerts, by what they accept.
  std::map<std::string, std::string> open_names_;
  std::set<std::pair<Timestamp, std::string>> due_times_;
  std::set<std::string> unwritten_names_;
};

}  // namespace waybill
