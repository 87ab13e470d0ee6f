// Given the users, domains and services, when one is changed, then the change is recorded or rejected.
#include <set>

#include <boost/test/unit_test.hpp>

#include "events/account/decide.hpp"
#include "events/account/placement.hpp"
#include "events/account/sessions.hpp"
#include "events/account/token_expiry.hpp"
#include "tests/events/entity_scenario.hpp"

namespace waybill::test {
namespace {

Entity make_domain(std::string name) {
  Entity domain{};
  domain.subject = EntityType::domain;
  domain.name = std::move(name);
  return domain;
}

Entity make_user(std::string domain, std::string token_sha256 = {},
                 Timestamp token_expires_at = keep_token_expiry) {
  Entity user{};
  user.subject = EntityType::user;
  user.name = "billing";
  user.user = std::make_unique<schema::UserT>();
  user.user->grants.emplace_back(std::make_unique<schema::GrantT>())->domain = std::move(domain);
  user.user->token_sha256 = std::move(token_sha256);
  user.user->token_expires_at = token_expires_at;
  return user;
}

Entity make_sign_in(std::string domain, std::string token_sha256, Timestamp expires_at = timestamp_max) {
  Entity user = make_user(std::move(domain), {}, 0);
  user.user->issuer = "https://login.example";
  user.user->subject_id = "1";
  user.user->sessions.push_back(std::make_unique<schema::SessionT>(
      schema::SessionT{.token_sha256 = std::move(token_sha256), .expires_at = expires_at}));
  return user;
}

Entity make_service(std::string domain, ShardId partition_count) {
  Entity service{};
  service.subject = EntityType::service;
  service.domain = std::move(domain);
  service.name = "report";
  service.service = std::make_unique<schema::ServiceT>();
  service.service->partitions = partition_count;
  return service;
}

struct AccountScenario {
  static constexpr ShardId shard_count = 8;

  /// Returns the error code, or "none".
  std::string when(ChangeType type, const Entity& requested) {
    return catch_error_code([&] {
      const EntityChange change = decide_account(accounts, type, requested, {now}, shard_count);
      const AccountKey key = make_account_key(requested);
      apply(accounts[key], change);
      if (type == ChangeType::remove) accounts.erase(key);
    });
  }
  /// Returns the domain's home shard.
  ShardId put_domain(const std::string& name) {
    BOOST_TEST(when(ChangeType::put, make_domain(name)) == "none");
    return get_home_shard(accounts.at(make_account_key(make_domain(name))), shard_count);
  }
  std::string get_token_hash() const { return get_user().token_sha256; }
  const schema::UserT& get_user() const { return *accounts.at({EntityType::user, "", "billing"}).user; }

  AccountMap accounts;
  Timestamp now = 0;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(account_rules, AccountScenario)

BOOST_AUTO_TEST_CASE(a_role_needs_its_domain_and_blocks_its_removal) {
  BOOST_TEST(when(ChangeType::put, make_user("sales")) == "bad_input");
  when(ChangeType::put, make_domain("sales"));
  BOOST_TEST(when(ChangeType::put, make_user("sales")) == "none");
  BOOST_TEST(when(ChangeType::remove, make_domain("sales")) == "in_use");
  when(ChangeType::put, make_user("default"));
  BOOST_TEST(when(ChangeType::remove, make_domain("sales")) == "none");
  BOOST_TEST(when(ChangeType::remove, make_domain("sales")) == "not_found");
}

BOOST_AUTO_TEST_CASE(only_rotation_and_revocation_change_the_token) {
  when(ChangeType::put, make_user("default", "first"));
  when(ChangeType::put, make_user("default", "second"));
  BOOST_TEST(get_token_hash() == "first");
  when(ChangeType::rotate_token, make_user("default", "third"));
  BOOST_TEST(get_token_hash() == "third");
  when(ChangeType::revoke_token, make_user("default", "fourth"));
  BOOST_TEST(get_token_hash() == "");
}

BOOST_AUTO_TEST_CASE(expiry_changes_only_on_request) {
  when(ChangeType::put, make_user("default", "first"));
  BOOST_TEST(get_user().token_expires_at == 0);
  when(ChangeType::put, make_user("default", "second", 100));
  for (const ChangeType type : {ChangeType::put, ChangeType::revoke_token, ChangeType::rotate_token}) {
    BOOST_TEST(when(type, make_user("default", "third")) == "none");
    BOOST_TEST(get_user().token_expires_at == 100);
  }
  when(ChangeType::rotate_token, make_user("default", "fourth", 0));
  BOOST_TEST(!is_token_expired(get_user(), timestamp_max));
}

BOOST_AUTO_TEST_CASE(expired_token_is_replaced_only_by_a_rotation_that_sets_the_expiry) {
  when(ChangeType::put, make_user("default", "first", 100));
  BOOST_TEST((!is_token_expired(get_user(), 99) && is_token_expired(get_user(), 100)));
  now = 100;
  BOOST_TEST(when(ChangeType::put, make_user("default", "second")) == "none");
  BOOST_TEST(when(ChangeType::put, make_user("default", "second", 200)) == "token_expired");
  BOOST_TEST(when(ChangeType::put, make_user("default", "second", 0)) == "token_expired");
  BOOST_TEST(when(ChangeType::rotate_token, make_user("default", "second")) == "token_expired");
  BOOST_TEST(when(ChangeType::rotate_token, make_user("default", "second", 200)) == "none");
  BOOST_TEST((get_token_hash() == "second" && get_user().token_expires_at == 200));
}

BOOST_AUTO_TEST_CASE(sign_in_drops_expired_sessions_and_sign_out_drops_its_own) {
  when(ChangeType::sign_in, make_sign_in("default", "first", 100));
  when(ChangeType::sign_in, make_sign_in("default", "second", 101));
  now = 100;
  when(ChangeType::sign_in, make_sign_in("default", "third"));
  BOOST_TEST((!find_session(get_user(), "first") && find_session(get_user(), "second")));
  BOOST_TEST(when(ChangeType::sign_out, make_user("default", "second")) == "none");
  BOOST_TEST(when(ChangeType::sign_out, make_user("default", "second")) == "not_a_session");
  BOOST_TEST((get_user().sessions.size() == 1 && find_session(get_user(), "third")));
}

BOOST_AUTO_TEST_CASE(sign_in_without_a_role_removes_all_access) {
  BOOST_TEST(when(ChangeType::sign_in, make_sign_in("absent", "first")) == "no_role");
  when(ChangeType::sign_in, make_sign_in("default", "second"));
  when(ChangeType::sign_in, make_sign_in("absent", "third"));
  BOOST_TEST((get_user().sessions.empty() && get_user().grants.empty()));
}

BOOST_AUTO_TEST_CASE(user_has_either_a_token_or_one_provider_identity) {
  when(ChangeType::put, make_user("default", "first"));
  BOOST_TEST(when(ChangeType::sign_in, make_sign_in("default", "second")) == "name_taken");
  when(ChangeType::remove, make_user("default"));
  BOOST_TEST(when(ChangeType::sign_in, make_sign_in("default", "second")) == "none");
  for (const ChangeType type : {ChangeType::put, ChangeType::rotate_token})
    BOOST_TEST(when(type, make_user("default", "third")) == "managed_by_provider");
  Entity other_issuer = make_sign_in("default", "fourth");
  other_issuer.user->issuer = "https://other.example";
  BOOST_TEST(when(ChangeType::sign_in, other_issuer) == "name_taken");
}

BOOST_AUTO_TEST_CASE(a_domain_has_no_token) {
  when(ChangeType::put, make_domain("sales"));
  BOOST_TEST(when(ChangeType::rotate_token, make_domain("sales")) == "bad_input");
}

BOOST_AUTO_TEST_CASE(existing_domain_keeps_its_shard) {
  // Domains that were stored without a shard are placed by the hash of their name.
  for (const std::string name : {"sales", "billing", "support"}) {
    accounts[make_account_key(make_domain(name))] = make_domain(name);
    BOOST_TEST(put_domain(name) == hash_domain_to_shard(name, shard_count));
  }
  BOOST_TEST(put_domain("default") == hash_domain_to_shard("default", shard_count));

  const ShardId shard = put_domain("new");
  Entity moved = make_domain("new");
  moved.domain_settings = std::make_unique<schema::DomainSettingsT>();
  moved.domain_settings->shard = (shard + 1) % shard_count;
  when(ChangeType::put, moved);
  BOOST_TEST(put_domain("new") == shard);
}

BOOST_AUTO_TEST_CASE(each_eight_new_domains_get_eight_different_shards) {
  for (const std::string prefix : {"first-", "second-"}) {
    std::set<ShardId> shards;
    for (ShardId index = 0; index < shard_count; ++index)
      shards.insert(put_domain(prefix + std::to_string(index)));
    BOOST_TEST(shards.size() == shard_count);
  }
}

BOOST_AUTO_TEST_CASE(new_domain_gets_the_least_loaded_shard) {
  for (ShardId index = 0; index < 2 * shard_count; ++index) put_domain(std::to_string(index));
  for (const std::string name : {"3", "7", "12"}) {
    const ShardId shard = put_domain(name);
    when(ChangeType::remove, make_domain(name));
    BOOST_TEST(put_domain("after-" + name) == shard);
  }
}

BOOST_AUTO_TEST_CASE(partitions_count_as_load) {
  const ShardId home_shard = put_domain("sales");
  when(ChangeType::put, make_service("sales", shard_count - 2));
  const std::set<int> free_shards{(home_shard + 6) % shard_count, (home_shard + 7) % shard_count};
  BOOST_TEST((std::set<int>{put_domain("billing"), put_domain("support")} == free_shards));
}

BOOST_AUTO_TEST_CASE(service_has_from_one_partition_to_one_for_each_shard) {
  BOOST_TEST(when(ChangeType::put, make_service("default", 0)) == "bad_input");
  BOOST_TEST(when(ChangeType::put, make_service("default", shard_count + 1)) == "bad_input");
  BOOST_TEST(when(ChangeType::put, make_service("default", 1)) == "none");
  BOOST_TEST(when(ChangeType::put, make_service("default", shard_count)) == "none");
}

BOOST_AUTO_TEST_CASE(service_needs_its_domain_and_blocks_its_removal) {
  BOOST_TEST(when(ChangeType::put, make_service("sales", 2)) == "not_found");
  put_domain("sales");
  BOOST_TEST(when(ChangeType::put, make_service("sales", 2)) == "none");
  BOOST_TEST(when(ChangeType::remove, make_service("default", 2)) == "not_found");
  BOOST_TEST(when(ChangeType::remove, make_domain("sales")) == "in_use");
  BOOST_TEST(when(ChangeType::remove, make_service("sales", 2)) == "none");
  BOOST_TEST(when(ChangeType::remove, make_domain("sales")) == "none");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
