// An in-memory copy of the users, domains and services, for authorizing and routing requests.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "events/account/placement.hpp"
#include "events/commit/commit.hpp"
#include "events/entity/entity.hpp"
#include "events/message/subscription_index.hpp"

namespace waybill {

/// One domain from its creation to its deletion: a later domain of the same name is another instance.
struct DomainInstance {
  /// Older records belong to a deleted domain of the same name. 0 for the default domain.
  Timestamp created_at = 0;
  /// This node's requests in flight. The two kinds exclude each other, so a deleted domain holds nothing.
  std::atomic<int> pending_write_count = 0;
  std::atomic<int> pending_deletion_count = 0;
};

/// Increments `counter` until the last copy of the result is destroyed.
std::shared_ptr<void> increment_while_held(std::shared_ptr<std::atomic<int>> counter);

/// Thread-safe. It has every acknowledged change once `Journal::sync` calls back, so repeat a failed lookup
/// then.
class AccountCache {
 public:
  /// Null, or an entity whose `user` is set.
  using UserPtr = std::shared_ptr<const Entity>;
  using ServicePtr = std::shared_ptr<const Entity>;

  explicit AccountCache(ShardId shard_count);

  /// By the SHA-256, in hex, of the user's token or of a session's.
  UserPtr find_user_by_token(std::string_view token_sha256) const;
  UserPtr find_user(std::string_view name) const;
  /// The domain `default` always exists.
  bool has_domain(std::string_view name) const { return find_domain(name) != nullptr; }
  /// Null if there is none.
  std::shared_ptr<DomainInstance> find_domain(std::string_view name) const;
  bool publishes_output(std::string_view domain) const;
  /// Sorted.
  std::vector<std::string> list_domains() const;

  /// Null unless the service is stored.
  ServicePtr find_service(std::string_view domain, std::string_view name) const;
  std::vector<ServicePtr> list_services(std::string_view domain) const;
  /// Sorted.
  std::vector<std::string> list_subscribed_services(std::string_view domain, std::string_view type,
                                                    Attributes attributes) const;

  /// For a domain that does not exist, the placement that its name's hash gives.
  PlacementPtr get_placement(std::string_view domain) const;
  /// The shards that may hold tasks of `domains`. nullopt selects every domain.
  ShardSet get_shards(const std::optional<std::vector<std::string>>& domains) const;

  /// Adds a stored entity. A domain must precede its services.
  void load(Entity account);
  /// Call it with the body of every later Change for which `is_account_type` is true, in order.
  void apply_change(std::string_view change);
  /// Calls `apply_change` for the account changes in `commit`.
  void apply_commit(const Commit& commit);
  /// `listener` is called after each later change of a domain or a service. It must not block or use the
  /// cache.
  void set_listener(std::function<void(const Entity&)> listener);

 private:
  struct Domain {
    std::shared_ptr<DomainInstance> instance;
    PlacementPtr placement;
    bool publishes_output = false;
    std::map<std::string, ServicePtr, std::less<>> services;
    /// Of the services. It is not in `placement`, which each change of a service copies.
    SubscriptionIndex subscriptions;
  };

  void put(Entity entity);
  void remove(const Entity& entity);
  void add_domain(const Entity& domain);
  void set_service(const Entity& service, const schema::ServiceT& settings);

  const ShardId shard_count_;
  mutable std::mutex mutex_;
  std::map<std::string, UserPtr, std::less<>> users_, tokens_;
  std::map<std::string, Domain, std::less<>> domains_;
  std::function<void(const Entity&)> listener_;
};

}  // namespace waybill
