#include "tools/server/api/routing/route.hpp"

#include "projections/entities/account_cache.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

Route run_on_home_shard(Route route) {
  route.select_shard = [](const Call& call) { return call.get_placement()->home_shard; };
  return route;
}

Route run_on_account_shard(Route route) {
  route.select_shard = [](const Call&) { return account_shard; };
  return route;
}

Route run_on_domain_shards(Route route, decltype(Route::merge) merge) {
  route.select_shards = [](const Call& call) { return call.shards().accounts.get_shards(call.domains()); };
  route.merge = std::move(merge);
  return route;
}

}  // namespace waybill::api
