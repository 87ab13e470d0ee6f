// The rules for users, domains and services. `apply` in events/entity/entity.hpp folds the changes.
#pragma once

#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "events/commit/ids.hpp"
#include "events/entity/entity.hpp"

namespace waybill {

/// The type, the domain and the name.
using AccountKey = std::tuple<EntityType, std::string, std::string>;
/// Every user, domain and service.
using AccountMap = std::map<AccountKey, Entity>;

inline AccountKey make_account_key(const Entity& account) {
  return {account.subject, account.domain, account.name};
}

/// The domain `default` as it is before its first PUT. Null for any other type or name.
const Entity* find_built_in_account(EntityType type, std::string_view name);

/// `requested` has the type and the name and, for `put` and `rotate_token`, the settings. A new domain gets
/// the least loaded of `shard_count` shards. Throws a RequestError.
EntityChange decide_account(const AccountMap& accounts, ChangeType type, Entity requested,
                            const ChangeContext& context, ShardId shard_count);

/// The changes for a `hold` or a `release` of a service, which need not be stored yet. A hold ends at
/// `until`, unless that is 0. Throws a RequestError.
std::vector<EntityChange> decide_service_hold(const AccountMap& accounts, ChangeType type, Entity requested,
                                              const std::string& reason, Timestamp until,
                                              const ChangeContext& context);

}  // namespace waybill
