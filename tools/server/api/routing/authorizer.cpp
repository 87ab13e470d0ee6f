#include "tools/server/api/routing/authorizer.hpp"

#include <absl/strings/match.h>
#include <fmt/format.h>
#include <openssl/crypto.h>

#include "actors/runtime/loop.hpp"
#include "events/support/hash.hpp"
#include "events/support/json/names.hpp"
#include "projections/entities/account_cache.hpp"
#include "tools/server/cluster/cluster.hpp"

namespace waybill::api {
namespace {

std::string_view get_bearer_token(const Call& call) {
  constexpr absl::string_view scheme = "Bearer ";
  const std::string_view header = call.exchange().get_header("Authorization");
  if (!absl::StartsWithIgnoreCase({header.data(), header.size()}, scheme)) return {};
  return header.substr(std::min(header.find_first_not_of(' ', scheme.size()), header.size()));
}

}  // namespace

RequestError make_unknown_task_error(const Call& call) {
  return make_not_found(fmt::format("there is no task \"{}\"", make_excerpt(call.name())));
}

Authorizer::Authorizer(const ShardAccess& shards, std::string administrator_token)
    : accounts_(shards.accounts),
      is_clustered_(!shards.journal.is_exclusive()),
      administrator_token_(std::move(administrator_token)) {}

void Authorizer::authorize(const CallPtr& call, std::function<void(const CallPtr&)> on_authorized) const {
  const Route* route = call->route_.get();
  if (route && route->right == Right::none) return on_authorized(call);
  if (get_bearer_token(*call).empty()) {
    throw RequestError(ErrorKind::unauthenticated, "unauthorized",
                       "send the header Authorization: Bearer TOKEN");
  }

  bool needs_sync = true;
  try {
    check_access(*call);
    // Without the lease, this node may have missed a revocation.
    const cluster::Cluster* cluster = call->shards().cluster;
    needs_sync = cluster && call->user_ && !cluster->has_account_lease();
  } catch (const RequestError&) {
    // In a cluster, this node may not have applied a new user, role or domain yet.
    if (!is_clustered_) throw;
  }
  if (!needs_sync) return on_authorized(call);
  call->sync_accounts([authorizer = *this, call, on_authorized = std::move(on_authorized)] {
    authorizer.check_access(*call);
    on_authorized(call);
  });
}

void Authorizer::authorize_task(const CallPtr& call,
                                std::function<void(const CallPtr&)> on_authorized) const {
  call->read_views([authorizer = *this, call, on_authorized = std::move(on_authorized)](ViewReader& views) {
    authorizer.check_access(*call);
    resolve_task(*call, views);
    call->exchange().run_on_loop([call, on_authorized] { call->run_guarded([&] { on_authorized(call); }); });
  });
}

void Authorizer::check_access(Call& call) const {
  authenticate(call);
  if (!call.route_) return;
  const std::optional<schema::GrantT>& partner_grant = call.caller_.partner_grant;
  const bool is_portal_route = call.route_->right == Right::portal;
  // First, so that the response depends on nothing that the request names.
  const bool accepts_any_role =
      call.route_->right == Right::signed_in || call.route_->right == Right::receive;
  if (!accepts_any_role && is_portal_route != partner_grant.has_value()) {
    throw RequestError(
        ErrorKind::forbidden, "forbidden",
        is_portal_route
            ? "this needs a token with the role partner"
            : "a token with the role partner may use only /v1/portal, /v1/me and its partner's /inbound");
  }
  if (call.route_->right == Right::root && !call.caller_.is_root) {
    throw RequestError(ErrorKind::forbidden, "forbidden", "this needs the administrator's token");
  }
  if (call.route_->scope != Scope::none && call.route_->scope != Scope::task) select_domains(call);
}

void Authorizer::authenticate(Call& call) const {
  const std::string_view token = get_bearer_token(call);
  if (token.size() == administrator_token_.size() &&
      CRYPTO_memcmp(token.data(), administrator_token_.data(), token.size()) == 0) {
    call.caller_ = {.name = std::string(administrator_name), .is_root = true};
    return;
  }
  call.token_sha256_ = to_hex(sha256(token));
  call.user_ = accounts_.find_user_by_token(call.token_sha256_);
  check_token(call.user_.get(), call.token_sha256_);
  call.caller_ = make_caller(*call.user_);
}

void Authorizer::select_domains(Call& call) const {
  const Right right = call.route_->right;
  const Caller& caller = call.caller_;
  const auto selected_domain = call.find_parameter("domain");
  if (selected_domain || call.route_->scope != Scope::domains) {
    call.domain_ = selected_domain.value_or(
        caller.partner_grant ? std::string_view(caller.partner_grant->domain) : default_domain);
    call.domain_instance_ = accounts_.find_domain(call.domain_);
    if (!call.domain_instance_) throw make_unknown_domain_error(call.domain_);
    caller.require_right(right, call.domain_);
    if (call.route_->scope == Scope::domains) call.domains_ = std::vector{call.domain_};
    return;
  }
  if (caller.is_root) return;
  auto& domains = call.domains_.emplace();
  for (const auto& [domain, roles] : caller.roles) {
    if (caller.has_right(right, domain)) domains.push_back(domain);
  }
  if (domains.empty() && !caller.roles.empty()) caller.require_right(right, caller.roles.begin()->first);
}

void Authorizer::resolve_task(Call& call, ViewReader& views) {
  const auto id = parse_id(call.name_);
  const auto group = id ? views.find_task_group(*id) : std::nullopt;
  if (!group || !call.caller_.has_right(Right::read, group->domain) ||
      call.find_parameter("domain").value_or(group->domain) != group->domain) {
    throw make_unknown_task_error(call);
  }
  call.caller_.require_right(call.route_->right, group->domain);
  call.task_ = *id;
  call.domain_ = group->domain;
}

}  // namespace waybill::api
