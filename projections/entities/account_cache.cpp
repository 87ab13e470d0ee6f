#include "projections/entities/account_cache.hpp"

#include <ranges>

#include "events/entity/published_change.hpp"
#include "events/support/buffers.hpp"

namespace waybill {

std::shared_ptr<void> increment_while_held(std::shared_ptr<std::atomic<int>> counter) {
  ++*counter;
  return {nullptr, [counter = std::move(counter)](void*) { --*counter; }};
}

AccountCache::AccountCache(ShardId shard_count) : shard_count_(shard_count) {
  Entity domain;
  domain.name = default_domain;
  add_domain(domain);
}

AccountCache::UserPtr AccountCache::find_user_by_token(std::string_view token_sha256) const {
  const std::scoped_lock lock(mutex_);
  const auto found = tokens_.find(token_sha256);
  return found == tokens_.end() ? nullptr : found->second;
}

AccountCache::UserPtr AccountCache::find_user(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = users_.find(name);
  return found == users_.end() ? nullptr : found->second;
}

std::shared_ptr<DomainInstance> AccountCache::find_domain(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = domains_.find(name);
  return found == domains_.end() ? nullptr : found->second.instance;
}

bool AccountCache::publishes_output(std::string_view domain) const {
  const std::scoped_lock lock(mutex_);
  const auto found = domains_.find(domain);
  return found != domains_.end() && found->second.publishes_output;
}

std::vector<std::string> AccountCache::list_domains() const {
  const std::scoped_lock lock(mutex_);
  return domains_ | std::views::keys | std::ranges::to<std::vector>();
}

AccountCache::ServicePtr AccountCache::find_service(std::string_view domain, std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = domains_.find(domain);
  if (found == domains_.end()) return nullptr;
  const auto service = found->second.services.find(name);
  return service == found->second.services.end() ? nullptr : service->second;
}

std::vector<AccountCache::ServicePtr> AccountCache::list_services(std::string_view domain) const {
  const std::scoped_lock lock(mutex_);
  const auto found = domains_.find(domain);
  if (found == domains_.end()) return {};
  return found->second.services | std::views::values | std::ranges::to<std::vector>();
}

std::vector<std::string> AccountCache::list_subscribed_services(std::string_view domain,
                                                                std::string_view type,
                                                                Attributes attributes) const {
  const std::scoped_lock lock(mutex_);
  const auto found = domains_.find(domain);
  if (found == domains_.end()) return {};
  return found->second.subscriptions.list_subscribers(type, attributes);
}

PlacementPtr AccountCache::get_placement(std::string_view domain) const {
  const std::scoped_lock lock(mutex_);
  const auto found = domains_.find(domain);
  if (found != domains_.end()) return found->second.placement;
  return std::make_shared<const Placement>(shard_count_, hash_domain_to_shard(domain, shard_count_));
}

ShardSet AccountCache::get_shards(const std::optional<std::vector<std::string>>& domains) const {
  if (!domains) return make_full_shard_set(shard_count_);
  ShardSet shards;
  for (const std::string& domain : *domains) shards |= get_placement(domain)->get_shards();
  return shards;
}

void AccountCache::load(Entity account) {
  const std::scoped_lock lock(mutex_);
  put(std::move(account));
}

void AccountCache::apply_change(std::string_view bytes) {
  const auto change = unpack<schema::Change>(bytes);
  const EntityType entity_type = change.entity->subject;
  const auto existing = entity_type == EntityType::user
                            ? find_user(change.entity->name)
                            : find_service(change.entity->domain, change.entity->name);
  Entity entity = existing ? *existing : Entity{};
  apply(entity, change);
  const std::scoped_lock lock(mutex_);
  // A repeated PUT of a domain keeps its instance.
  if (entity_type == EntityType::user || change.verb == ChangeType::remove) remove(entity);
  if (change.verb != ChangeType::remove) put(std::move(entity));
  if (entity_type != EntityType::user && listener_) listener_(*change.entity);
}

void AccountCache::apply_commit(const Commit& commit) {
  if (commit.shard() != account_shard) return;
  commit.for_each_frame([this](const Frame& frame) {
    if (frame.kind == FrameKind::change &&
        is_account_type(get_root<schema::Change>(frame.body).entity()->subject()))
      apply_change(frame.body);
  });
}

void AccountCache::set_listener(std::function<void(const Entity&)> listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
}

void AccountCache::put(Entity entity) {
  if (entity.subject == EntityType::domain) {
    add_domain(entity);
  } else if (entity.service) {
    set_service(entity, *entity.service);
    domains_.at(entity.domain).services[entity.name] = std::make_shared<const Entity>(entity);
  } else if (entity.user) {
    const auto user = std::make_shared<const Entity>(std::move(entity));
    users_[user->name] = user;
    if (!user->user->token_sha256.empty()) tokens_[user->user->token_sha256] = user;
    for (const auto& session : user->user->sessions) tokens_[session->token_sha256] = user;
  }
}

void AccountCache::remove(const Entity& entity) {
  if (entity.subject == EntityType::domain) {
    if (entity.name != default_domain) domains_.erase(entity.name);
  } else if (entity.subject == EntityType::service) {
    set_service(entity, {});
    domains_.at(entity.domain).services.erase(entity.name);
  } else if (const auto existing = users_.extract(entity.name)) {
    tokens_.erase(existing.mapped()->user->token_sha256);
    for (const auto& session : existing.mapped()->user->sessions) tokens_.erase(session->token_sha256);
  }
}

void AccountCache::add_domain(const Entity& domain) {
  domains_.try_emplace(domain.name, std::make_shared<DomainInstance>(domain.created_at),
                       std::make_shared<const Placement>(shard_count_, get_home_shard(domain, shard_count_)));
  domains_.at(domain.name).publishes_output = has_publish_output(domain);
}

void AccountCache::set_service(const Entity& service, const schema::ServiceT& settings) {
  Domain& domain = domains_.at(service.domain);
  domain.subscriptions.set_subscriptions(service.name, settings.subscriptions);
  Placement placement = *domain.placement;
  if (settings.partitions == 1) {
    placement.services.erase(service.name);
  } else {
    placement.services.try_emplace(service.name, 0, service.created_at).first->second.partition_count =
        settings.partitions;
  }
  domain.placement = std::make_shared<const Placement>(std::move(placement));
}

}  // namespace waybill
