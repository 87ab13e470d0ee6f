#include "tools/server/api/as2/partner_directory.hpp"

#include <algorithm>

#include "events/support/buffers.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/view_reader.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

/// Takes an As2 with the two ids, and returns a Reply with the partners as `children`.
constexpr std::string_view as2_partners_query = "as2_partners";
constexpr std::size_t cached_profiles_max = 1'024;

std::string list_partners_with_ids(ViewReader& views, const IncomingShardCall& call) {
  const auto ids = unpack<schema::As2>(call.argument());
  Reply reply;
  for (Entity& partner : views.list_as2_partners(ids.local_id, ids.partner_id))
    reply.children.push_back(std::make_unique<Entity>(std::move(partner)));
  return pack(reply);
}

/// Any tenant can choose any ids, so without a `selected` domain none may get another's documents.
void keep_one_domain(std::vector<Entity>& partners, std::optional<std::string_view> selected) {
  const auto is_in_first_domain = [&](const Entity& partner) {
    return partner.domain == partners.front().domain;
  };
  if (selected || !std::ranges::all_of(partners, is_in_first_domain))
    std::erase_if(partners,
                  [&](const Entity& partner) { return partner.domain != selected.value_or(default_domain); });
  std::ranges::stable_sort(partners, {}, &Entity::created_at);
}

}  // namespace

As2PartnerDirectory::As2PartnerDirectory(ShardCalls& calls, std::shared_ptr<const Keyring> keyring)
    : vault_(std::move(keyring)) {
  calls.add_query(as2_partners_query, list_partners_with_ids);
}

void As2PartnerDirectory::find_partners(const CallPtr& call, const std::string& local_id,
                                        const std::string& partner_id,
                                        std::function<void(std::vector<Entity>)> on_found) {
  struct Search {
    std::size_t pending_count;
    std::function<void(std::vector<Entity>)> on_found;
    std::vector<Entity> partners = {};
  };
  const AccountCache& accounts = call->shards().accounts;
  const std::optional<std::string_view> selected = call->find_parameter("domain");
  ShardSet shards;
  for (const std::string& domain : selected ? std::vector{std::string(*selected)} : accounts.list_domains())
    shards.set(accounts.get_placement(domain)->home_shard);

  schema::As2T ids;
  ids.local_id = local_id;
  ids.partner_id = partner_id;
  const auto search = std::make_shared<Search>(shards.count(), std::move(on_found));
  for (const ShardId shard : list_shards(shards)) {
    call->query_shard(shard, as2_partners_query, pack(ids), [search, selected](const std::string& body) {
      for (const auto& partner : unpack<schema::Reply>(body).children)
        search->partners.push_back(std::move(*partner));
      if (--search->pending_count) return;
      keep_one_domain(search->partners, selected);
      search->on_found(std::move(search->partners));
    });
  }
}

std::shared_ptr<const as2::Profile> As2PartnerDirectory::get_profile(const Entity& partner) {
  // A credential is bound to its partner, so no two partners with a key have the same settings.
  const Sha256 key = sha256(pack(*partner.partner));
  {
    const std::lock_guard lock(mutex_);
    if (const auto cached = profiles_.find(key); cached != profiles_.end()) return cached->second;
  }
  auto profile = std::make_shared<const as2::Profile>(
      *partner.partner->as2, vault_.open(partner.domain, partner.name, *partner.partner).as2);
  const std::lock_guard lock(mutex_);
  if (profiles_.size() >= cached_profiles_max) profiles_.erase(profiles_.begin());
  return profiles_[key] = std::move(profile);
}

}  // namespace waybill::api
