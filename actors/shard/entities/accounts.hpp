// Keeps the users, domains and services, which are all in `account_shard`. The rules are in events/account.
#pragma once

#include <optional>
#include <set>

#include "actors/shard/state/commit_log.hpp"
#include "events/account/decide.hpp"

namespace waybill {

class Accounts {
 public:
  Accounts(const ShardTime& time, CommitLog& log, ShardId shard_count)
      : time_(time), log_(log), shard_count_(shard_count) {}

  void load(Entity account);
  /// Null if there is no account with the type, domain and name of `key`.
  const Entity* find(const Entity& key) const;
  Reply handle_change(const Request& request, schema::ChangeEntityT& body);

  /// Releases at most `count_max` services whose `hold_until` has passed.
  void release_expired_holds(std::size_t count_max);
  std::optional<Timestamp> get_next_hold_expiry() const;

 private:
  void record_change(const EntityChange& change);
  void track_hold_expiry(const Entity& account);

  const ShardTime& time_;
  CommitLog& log_;
  const ShardId shard_count_;
  AccountMap accounts_;
  /// The `hold_until` of each service that has one.
  std::set<std::pair<Timestamp, AccountKey>> hold_expiries_;
};

}  // namespace waybill
