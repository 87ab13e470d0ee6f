// Remembers the digests that other shards have forwarded, so that one that is forwarded again counts once.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "actors/shard/state/commit_log.hpp"
#include "events/entity/entity.hpp"

namespace waybill {

class AlertReceipts {
 public:
  AlertReceipts(const ShardTime& time, CommitLog& log) : time_(time), log_(log) {}

  void load(Entity receipts);
  /// Returns false for a repeat. Call it within the Step that raises the digest's alert. Throws a
  /// RequestError if too many of the sender's digests await their acknowledgement.
  bool add_digest(const Entity& forwarded);

 private:
  /// The domain, and a name that has the sender's shard.
  using Key = std::pair<std::string, std::string>;

  const ShardTime& time_;
  CommitLog& log_;
  std::map<Key, Entity> receipts_;
  std::set<Key> unwritten_keys_;
};

}  // namespace waybill
