// The routes under /v1/sign-on, and POST /v1/sign-out.
#include <atomic>
#include <set>

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "actors/node/node.hpp"
#include "actors/runtime/loop.hpp"
#include "events/account/sessions.hpp"
#include "events/support/hash.hpp"
#include "events/support/job_threads.hpp"
#include "events/support/json/names.hpp"
#include "events/support/secret_file.hpp"
#include "events/support/text.hpp"
#include "projections/entities/account_cache.hpp"
#include "tools/server/api/entities/entity_routes.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/sign_on/oidc_client.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill::api {
namespace {

constexpr Millis sign_in_timeout_ms = 15 * 60'000;
/// Each has a thread, and needs no token.
constexpr int pending_sign_in_count_max = 32;
constexpr std::size_t sign_in_body_bytes_max = 16 * limits::kib;
constexpr Millis sign_in_body_timeout_ms = 10'000;

template <class Write>
void respond_with_credentials(const Call& call, const Write& write) {
  http::Response response{.headers = {{"Cache-Control", "no-store"}}};
  JsonWriter out(response.body);
  write(out);
  call.exchange().respond(std::move(response));
}

schema::ChangeEntityT make_session_change(const Call& call, ChangeType type, const std::string& user_name) {
  schema::ChangeEntityT change = make_entity_change(call, EntityType::user, type);
  change.entity->name = user_name;
  change.entity->user = std::make_unique<schema::UserT>();
  return change;
}

/// Keeps no state between a sign-in's two requests. The browser holds it in an encrypted ticket, so that any
/// node can finish the sign-in, and a code is useless in another browser.
class SignOn : public std::enable_shared_from_this<SignOn> {
 public:
  SignOn(OidcSettings oidc, const EngineSettings& settings, JobThreads& jobs)
      : oidc_(std::move(oidc)),
        proxy_(settings.partner_connections.egress_proxy),
        keyring_(settings.node.keyring),
        boxes_(keyring_->make_boxes("sign-on tickets")),
        jobs_(jobs) {}

  void start_sign_in(const CallPtr& call, json::Value body) {
    body.require_object({});
    run_with_provider(call, [this, call](const OidcClient& provider) {
      const SignInSecrets secrets{generate_secret(), generate_secret(), generate_secret()};
      respond_with_credentials(*call, [&](JsonWriter& out) {
        out.begin_object().key("url").string(provider.make_authorization_url(secrets));
        out.key("ticket").string(seal_ticket(secrets)).end_object();
      });
    });
  }

  void finish_sign_in(const CallPtr& call, json::Value body) {
    body.require_object({"ticket", "state", "code", "iss"});
    SignInSecrets secrets = open_ticket(body["ticket"]);
    if (body["state"].get_string() != secrets.state)
      body["state"].throw_invalid_value(
          "is not that of the sign-in that this browser started; sign in again");
    if (body["iss"] && body["iss"].get_string() != oidc_.issuer)
      body["iss"].throw_invalid_value("is not oidc.issuer");
    std::string code(body["code"].get_nonempty_string(sign_in_body_bytes_max));
    run_with_provider(
        call, [this, call, code = std::move(code), secrets = std::move(secrets)](const OidcClient& provider) {
          create_session(call, provider.fetch_identity(code, secrets), provider.make_end_session_url());
        });
  }

 private:
  std::string seal_ticket(const SignInSecrets& secrets) const {
    std::string text;
    JsonWriter out(text);
    out.begin_object().key("state").string(secrets.state).key("nonce").string(secrets.nonce);
    out.key("code_verifier").string(secrets.code_verifier);
    out.key("expires_at").number(system_clock().now() + sign_in_timeout_ms).end_object();
    return absl::Base64Escape(boxes_[keyring_->active_index()].seal(text));
  }

  SignInSecrets open_ticket(json::Value ticket) const {
    std::string sealed;
    absl::Base64Unescape(std::string(ticket.get_string()), &sealed);
    for (const SecretBox& box : boxes_) {
      const json::SharedValue fields(box.open(sealed).value_or("{}"));
      if (fields["expires_at"].get_integer() > system_clock().now())
        return {fields["state"].get_text(), fields["nonce"].get_text(), fields["code_verifier"].get_text()};
    }
    ticket.throw_invalid_value("is invalid, or older than 15 minutes; sign in again");
  }

  void run_with_provider(const CallPtr& call, std::function<void(const OidcClient&)> work) {
    std::shared_ptr<void> pending = increment_while_held({shared_from_this(), &pending_count_});
    if (pending_count_ > pending_sign_in_count_max) {
      throw RequestError(
          ErrorKind::overloaded, "too_many_sign_ins",
          fmt::format("{} sign-ins are waiting for the provider; try again", pending_sign_in_count_max));
    }
    // `pending` keeps this object alive.
    jobs_.start_job(
        [this, call, pending = std::move(pending), work = std::move(work)](std::stop_token stop_token) {
          call->run_guarded([&] {
            try {
              work(OidcClient(oidc_, proxy_, std::move(stop_token)));
            } catch (const RequestError& error) {
              spdlog::warn("a sign-in failed: {}", error.what());
              throw;
            }
          });
        });
  }

  std::set<std::pair<std::string, Role>> collect_roles(const OidcIdentity& identity) const {
    std::set<std::pair<std::string, Role>> roles;
    for (const std::string& group : identity.groups) {
      const auto found = oidc_.grants_by_group.find(group);
      if (found == oidc_.grants_by_group.end()) continue;
      for (const schema::GrantT& grant : found->second) roles.emplace(grant.domain, grant.role);
    }
    return roles;
  }

  RequestError make_no_role_error(const OidcIdentity& identity) const {
    const std::string groups =
        identity.groups.empty() ? "no group" : fmt::to_string(fmt::join(identity.groups, ", "));
    return {ErrorKind::forbidden, "no_role",
            fmt::format(
                "{} has no role: oidc.groups gives none in an existing domain, and the claim \"{}\" has {}",
                identity.name, oidc_.groups_claim, to_valid_utf8(groups, limits::key_bytes_max))};
  }

  void create_session(const CallPtr& call, const OidcIdentity& identity, std::string end_session_url) const {
    const std::string token = "wbs_" + generate_secret();
    const schema::SessionT session{.token_sha256 = to_hex(sha256(token)),
                                   .expires_at = system_clock().now() + oidc_.session_ms};
    schema::ChangeEntityT change = make_session_change(*call, ChangeType::sign_in, identity.name);
    schema::UserT& user = *change.entity->user;
    user.issuer = oidc_.issuer;
    user.subject_id = identity.subject;
    user.sessions.push_back(std::make_unique<schema::SessionT>(session));
    for (const auto& [domain, role] : collect_roles(identity))
      user.grants.push_back(std::make_unique<schema::GrantT>(schema::GrantT{.domain = domain, .role = role}));

    const RequestError no_role_error = make_no_role_error(identity);
    // An existing user without a role goes to the shard too, which ends their earlier sessions.
    const auto existing = call->shards().accounts.find_user(identity.name);
    if (user.grants.empty() && (!existing || existing->user->grants.empty())) throw no_role_error;
    call->send_request(make_request("", identity.name, std::move(change)), [=](Reply& reply) {
      if (!find_session(*reply.entity->user, session.token_sha256)) throw no_role_error;
      respond_with_credentials(*call, [&](JsonWriter& out) {
        out.begin_object().key("token").string(token).key("expires_at").time(session.expires_at);
        out.key("end_session_url").string_or_null(end_session_url).end_object();
      });
    });
  }

  const OidcSettings oidc_;
  const std::shared_ptr<const delivery::EgressProxy> proxy_;
  const std::shared_ptr<const Keyring> keyring_;
  const std::vector<SecretBox> boxes_;
  JobThreads& jobs_;
  std::atomic<int> pending_count_ = 0;
};

/// Anyone can call the route, so its body has a lower limit than others, and a deadline.
Route make_sign_in_route(std::string path, const std::shared_ptr<SignOn>& sign_on,
                         void (SignOn::*handle)(const CallPtr&, json::Value)) {
  const auto read_body = [sign_on, handle](const CallPtr& call) {
    if (!sign_on) throw make_not_found("single sign-on is not configured; add [oidc] to the server's file");
    const std::shared_ptr<Timer> deadline = call->shards().node.get_current_loop().make_timer(
        [exchange = &call->exchange()] { exchange->abort(); });
    deadline->schedule_in(sign_in_body_timeout_ms);
    call->exchange().read_body(sign_in_body_bytes_max, [sign_on, handle, call, deadline](std::string body) {
      call->run_guarded(
          [&] { std::invoke(handle, *sign_on, call, json::Document(body.empty() ? "{}" : body).root()); });
    });
  };
  return {.method = "POST",
          .path = std::move(path),
          .right = Right::none,
          .scope = Scope::none,
          .handle = read_body,
          .streams_body = true};
}

void sign_out(const CallPtr& call) {
  call->parse_json_body().root().require_object({});
  if (call->caller().is_root) throw make_not_a_session_error();
  schema::ChangeEntityT change = make_session_change(*call, ChangeType::sign_out, call->caller().name);
  change.entity->user->token_sha256 = call->token_sha256();
  call->send_request(std::move(change), [call](Reply&) { call->respond(204, {}); });
}

}  // namespace

void add_sign_on_routes(Routes& routes, const std::optional<OidcSettings>& oidc,
                        const EngineSettings& settings, JobThreads& jobs) {
  // A read-only server cannot store a session.
  const auto sign_on =
      oidc && !settings.node.is_read_only ? std::make_shared<SignOn>(*oidc, settings, jobs) : nullptr;
  const auto show_status = [url = sign_on ? oidc->redirect_url : ""](const CallPtr& call) {
    call->respond_json(200, [&](JsonWriter& out) {
      out.begin_object()
          .key("enabled")
          .boolean(!url.empty())
          .key("redirect_url")
          .string_or_null(url)
          .end_object();
    });
  };
  routes.push_back({"GET", "/v1/sign-on", Right::none, Scope::none, show_status});
  routes.push_back(make_sign_in_route("/v1/sign-on/start", sign_on, &SignOn::start_sign_in));
  routes.push_back(make_sign_in_route("/v1/sign-on/finish", sign_on, &SignOn::finish_sign_in));
  routes.push_back({"POST", "/v1/sign-out", Right::signed_in, Scope::none, sign_out});
}

}  // namespace waybill::api
