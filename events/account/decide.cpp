#include "events/account/decide.hpp"

#include <algorithm>
#include <ranges>

#include "events/account/permissions.hpp"
#include "events/account/placement.hpp"
#include "events/account/sessions.hpp"
#include "events/account/token_expiry.hpp"
#include "events/commit/ids.hpp"
#include "events/entity/errors.hpp"
#include "events/support/buffers.hpp"

namespace waybill {
namespace {

bool has_domain(const AccountMap& accounts, const std::string& name) {
  return name == default_domain || accounts.contains({EntityType::domain, "", name});
}

/// A shard's load is its number of domains and further partitions. Among equals, the search starts at the
/// name's hash, so that installations with few domains differ in the shards that they use.
ShardId find_least_loaded_shard(const AccountMap& accounts, const std::string& name, ShardId shard_count) {
  std::map<std::string_view, ShardId> home_shards{
      {default_domain, hash_domain_to_shard(default_domain, shard_count)}};
  std::vector<std::size_t> loads(shard_count);
  // The map has all domains before all services.
  for (const auto& [key, account] : accounts) {
    if (account.subject == EntityType::domain)
      home_shards[account.name] = get_home_shard(account, shard_count);
    for (ShardId index = 1; account.service && index < account.service->partitions; ++index)
      ++loads[(home_shards.at(account.domain) + index) % shard_count];
  }
  for (const auto& [domain, shard] : home_shards) ++loads[shard];
  // `default` always exists, and many installations never use it, so its shard is the last to be filled.
  const ShardId default_shard = home_shards.at(default_domain);
  const ShardId first = hash_domain_to_shard(name, shard_count);
  return std::ranges::min(std::views::iota(ShardId{0}, shard_count), {}, [&](ShardId shard) {
    return std::tuple(loads[shard] - (shard == default_shard), shard == default_shard,
                      (shard + shard_count - first) % shard_count);
  });
}

void place_domain(const AccountMap& accounts, Entity& requested, const Entity* current, ShardId shard_count) {
  if (!requested.domain_settings) requested.domain_settings = std::make_unique<schema::DomainSettingsT>();
  const bool is_new = !current && requested.name != default_domain;
  requested.domain_settings->shard = is_new ? find_least_loaded_shard(accounts, requested.name, shard_count)
                                            : get_home_shard(current ? *current : requested, shard_count);
}

void check_service(const AccountMap& accounts, const Entity& service, ShardId shard_count) {
  if (!has_domain(accounts, service.domain)) throw make_not_found("there is no domain " + service.domain);
  if (service.service->partitions >= 1 && service.service->partitions <= shard_count) return;
  throw make_invalid_field(
      "partitions",
      fmt::format("must be from 1 to {}, which is the journal's number of shards", shard_count));
}

void check_domains_exist(const AccountMap& accounts, const schema::UserT& user) {
  for (const auto& grant : user.grants) {
    if (has_domain(accounts, grant->domain)) continue;
    throw make_invalid_field(
        "roles",
        fmt::format("names the domain {0}, which does not exist; PUT /v1/domains/{0} first", grant->domain));
  }
}

void check_domain_unused(const AccountMap& accounts, const Entity& domain) {
  const auto is_in_domain = [&](const auto& grant) { return grant->domain == domain.name; };
  for (const auto& [key, account] : accounts) {
    if (account.user && std::ranges::any_of(account.user->grants, is_in_domain))
      throw make_entity_in_use(domain, fmt::format("user {} has a role in it", account.name));
    if (account.service && account.domain == domain.name)
      throw make_entity_in_use(domain, fmt::format("it has the service {}; delete that first", account.name));
  }
}

/// A PUT keeps the token, which must not pass from one partner to another, or to or from other roles.
void check_partner_unchanged(const Entity& requested, const Entity& current) {
  const auto pack_grant = [](const Entity& user) {
    return pack(make_caller(user).partner_grant.value_or(schema::GrantT{}));
  };
  if (pack_grant(requested) == pack_grant(current)) return;
  throw RequestError(
      ErrorKind::conflict, "partner_changed",
      fmt::format("the token of user {} cannot gain or lose the role partner, or move to another "
                  "partner, even one with the same name; delete the user and add it again",
                  current.name));
}

RequestError make_expiry_conflict(const Entity& user, std::string_view remedy) {
  return {ErrorKind::conflict, "token_expired",
          fmt::format("the token of user {} expired at {}; {}", user.name,
                      format_time(user.user->token_expires_at), remedy)};
}

/// A PUT keeps an existing user's token, and cannot make an expired one valid again.
void merge_stored_token(schema::UserT& requested, const Entity* current, Timestamp now) {
  const Timestamp stored_expiry = current ? current->user->token_expires_at : 0;
  if (requested.token_expires_at == keep_token_expiry) requested.token_expires_at = stored_expiry;
  if (!current) return;
  requested.token_sha256 = current->user->token_sha256;
  if (requested.token_expires_at != stored_expiry && is_token_expired(*current->user, now))
    throw make_expiry_conflict(*current, "rotate it to set another token_expires_at");
}

}  // namespace

const Entity* find_built_in_account(EntityType type, std::string_view name) {
  static const Entity domain = [] {
    Entity entity;
    entity.subject = EntityType::domain;
    entity.name = default_domain;
    return entity;
  }();
  return type == domain.subject && name == domain.name ? &domain : nullptr;
}

EntityChange decide_account(const AccountMap& accounts, ChangeType type, Entity requested,
                            const ChangeContext& context, ShardId shard_count) {
  const auto found = accounts.find(make_account_key(requested));
  const Entity* current = found == accounts.end() ? nullptr : &found->second;
  if (type == ChangeType::sign_in && requested.user) {
    // The settings `[oidc]` may name a domain that does not exist yet.
    std::erase_if(requested.user->grants,
                  [&](const auto& grant) { return !has_domain(accounts, grant->domain); });
    return decide_sign_in(current, std::move(requested), context);
  }
  if (current && (type == ChangeType::put || type == ChangeType::rotate_token))
    check_not_provider_user(*current);
  if (type == ChangeType::put) {
    check_entity_size(requested);
    if (requested.subject == EntityType::domain) place_domain(accounts, requested, current, shard_count);
    if (requested.service) {
      check_service(accounts, requested, shard_count);
      if (current) requested.runtime_state = clone(current->runtime_state);
    }
    if (requested.user) {
      check_domains_exist(accounts, *requested.user);
      if (current) check_partner_unchanged(requested, *current);
      merge_stored_token(*requested.user, current, context.now);
    }
    return make_change(type, requested, context);
  }

  if (!current) throw make_entity_not_found(requested);
  if (type == ChangeType::remove) {
    if (current->subject == EntityType::domain) check_domain_unused(accounts, *current);
    if (current->service && current->runtime_state && current->runtime_state->held)
      throw make_entity_in_use(*current, "it is held, and a deletion would start its jobs; release it first");
    return make_change(type, *current, context);
  }
  if (type == ChangeType::sign_out && requested.user) return decide_sign_out(*current, requested, context);
  if (!current->user || (type != ChangeType::rotate_token && type != ChangeType::revoke_token))
    throw make_unsupported_change(type, requested);
  EntityChange change = make_change(type, *current, context);
  schema::UserT& user = *change.entity->user;
  if (type == ChangeType::revoke_token) {
    user.token_sha256.clear();
    user.sessions.clear();
    return change;
  }
  user.token_sha256 = requested.user->token_sha256;
  // By default a rotation keeps the expiry, so that it does not make temporary access permanent.
  if (requested.user->token_expires_at != keep_token_expiry) {
    user.token_expires_at = requested.user->token_expires_at;
  } else if (is_token_expired(user, context.now)) {
    throw make_expiry_conflict(*current, "give the new token a token_expires_at, or null for no expiry");
  }
  return change;
}

std::vector<EntityChange> decide_service_hold(const AccountMap& accounts, ChangeType type, Entity requested,
                                              const std::string& reason, Timestamp until,
                                              const ChangeContext& context) {
  const auto found = accounts.find(make_account_key(requested));
  const bool is_stored = found != accounts.end();
  std::vector<EntityChange> changes;
  if (type == ChangeType::release && !(is_stored && found->second.runtime_state->held)) return changes;
  if (!is_stored) {
    requested.service = std::make_unique<schema::ServiceT>();
    changes.push_back(decide_account(accounts, ChangeType::put, requested, context, /*shard_count=*/1));
  }
  requested.runtime_state = std::make_unique<EntityState>();
  if (type == ChangeType::hold)
    *requested.runtime_state = {.held = true, .hold_reason = reason, .hold_until = until};
  changes.push_back(make_change(type, requested, context, reason));
  return changes;
}

}  // namespace waybill
