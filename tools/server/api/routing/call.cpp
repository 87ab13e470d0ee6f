#include "tools/server/api/routing/call.hpp"

#include <charconv>

#include <spdlog/spdlog.h>

#include "actors/node/node.hpp"
#include "events/account/sessions.hpp"
#include "events/account/token_expiry.hpp"
#include "events/support/json/names.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/api/settings.hpp"
#include "tools/server/cluster/cluster.hpp"
#include "tools/server/engine/account_sync.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

RequestError make_parameter_error(std::string_view name, std::string_view expected, std::string_view actual) {
  return make_invalid_field(name, fmt::format("must be {}, not \"{}\"", expected, make_excerpt(actual)));
}

}  // namespace

RequestError make_unknown_token_error() {
  return {ErrorKind::unauthenticated, "unauthorized", "the token is wrong, or has been replaced or revoked"};
}

void check_token(const Entity* user, std::string_view token_sha256) {
  if (!user) throw make_unknown_token_error();
  const schema::SessionT* session = find_session(*user->user, token_sha256);
  if (session && session->expires_at <= system_clock().now()) {
    throw RequestError(
        ErrorKind::unauthenticated, "unauthorized",
        fmt::format("the session expired at {}; sign in again", format_time(session->expires_at)));
  }
  if (!is_token_expired(*user->user, system_clock().now())) return;
  throw RequestError(ErrorKind::unauthenticated, "unauthorized",
                     fmt::format("the token expired at {}; ask the administrator to rotate it",
                                 format_time(user->user->token_expires_at)));
}

Call::~Call() {
  if (is_forwarded_ || !spdlog::should_log(spdlog::level::debug)) return;
  std::string fields;
  JsonWriter out(fields);
  out.begin_object()
      .key("method")
      .string(exchange_->method())
      .member_if_set("route", route_ ? route_->path : "");
  // No erasure reaches the log.
  const bool names_document = route_ && route_->path.starts_with("/v1/documents/");
  out.member_if_set("name", names_document ? "" : name_)
      .member_if_set("user", caller_.name)
      .member_if_set("domain", domain_);
  if (const int status = exchange_->status()) out.key("status").number(status);
  out.key("time_ms").number(system_clock().steady() - started_at_).end_object();
  spdlog::default_logger()->clone(request_logger_name)->debug("{}", fields);
}

std::optional<std::string_view> Call::find_parameter(std::string_view name) const {
  for (const auto& [key, value] : parameters_) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::optional<std::int64_t> Call::get_integer_parameter(std::string_view name, std::int64_t minimum,
                                                        std::int64_t maximum) const {
  const auto text = find_parameter(name);
  if (!text) return std::nullopt;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text->begin(), text->end(), number);
  if (error != std::errc{} || end != text->end() || number < minimum || number > maximum) {
    throw make_parameter_error(name, fmt::format("an integer from {} to {}", minimum, maximum), *text);
  }
  return number;
}

std::optional<bool> Call::get_boolean_parameter(std::string_view name) const {
  const auto text = find_parameter(name);
  if (!text) return std::nullopt;
  return parse_boolean(*text, name);
}

std::optional<std::string_view> Call::get_choice_parameter(std::string_view name, json::Names choices) const {
  return find_parameter(name).transform(
      [&](std::string_view text) { return choices[require_choice(text, choices, name)]; });
}

std::optional<Timestamp> Call::get_time_parameter(std::string_view name) const {
  const auto text = find_parameter(name);
  if (!text) return std::nullopt;
  const auto time = parse_time(*text);
  if (!time) throw make_invalid_field(name, describe_invalid_time(*text));
  return time;
}

void Call::select_domain(std::string domain, std::string caller_name) {
  domain_instance_ = shards_.accounts.find_domain(domain);
  if (!domain_instance_) throw make_unknown_domain_error(domain);
  domain_ = std::move(domain);
  caller_.name = std::move(caller_name);
  exchange_->set_account(domain_);
}

void Call::check_authorization() const {
  const AccountCache& accounts = shards_.accounts;
  const auto user = user_ ? accounts.find_user_by_token(token_sha256_) : nullptr;
  if (user_) check_token(user.get(), token_sha256_);
  if (domain_instance_ && accounts.find_domain(domain_) != domain_instance_)
    throw make_unknown_domain_error(domain_);
  if (user == user_) return;

  const Caller current = make_caller(*user);
  if (!domain_.empty()) current.require_right(route_->right, domain_);
  // Handlers decide by the roles in `caller_`, which must not exceed the current ones.
  if (domain_.empty() ? current.roles != caller_.roles : !current.has_rights_of(caller_, domain_)) {
    throw RequestError(ErrorKind::forbidden, "forbidden",
                       fmt::format("the roles of {} changed during the request; retry it", caller_.name));
  }
}

std::optional<RequestError> Call::find_authorization_error() const {
  try {
    check_authorization();
    return std::nullopt;
  } catch (const RequestError& error) {
    return error;
  }
}

std::shared_ptr<void> Call::begin_domain_write() const {
  check_authorization();
  if (!domain_instance_) return nullptr;
  if (domain_instance_->pending_deletion_count > 0) {
    throw RequestError(
        ErrorKind::unavailable, "unavailable",
        fmt::format("a DELETE of the domain \"{}\" is in progress; nothing was stored", domain_));
  }
  return increment_while_held({domain_instance_, &domain_instance_->pending_write_count});
}

PlacementPtr Call::get_placement() const { return shards_.accounts.get_placement(domain_); }

void Call::send_request(Request request, std::function<void(Reply&)> on_reply) {
  exchange_->run_on_loop(
      [self = shared_from_this(), request = std::move(request), on_reply = std::move(on_reply)] mutable {
        const schema::ChangeEntityT* change = request.body.AsChangeEntity();
        std::shared_ptr<void> pending_write;
        try {
          if (change || request.body.AsSubmit() || request.body.AsPublish() || request.body.AsStoreChunk() ||
              request.body.AsReceive())
            pending_write = self->begin_domain_write();
        } catch (const RequestError& error) {
          return self->respond_with_error(error);
        }
        if (change && is_account_type(change->entity->subject))
          on_reply = self->defer_until_account_sync(*change, std::move(on_reply));
        self->shards_.node.send_request(std::move(request),
                                        [self, on_reply = std::move(on_reply),
                                         pending_write = std::move(pending_write)](Reply reply) mutable {
                                          pending_write.reset();
                                          if (reply.problem)
                                            return self->handle_problem(to_request_error(*reply.problem));
                                          self->run_guarded([&] { on_reply(reply); });
                                        });
      });
}

std::function<void(Reply&)> Call::defer_until_account_sync(const schema::ChangeEntityT& change,
                                                           std::function<void(Reply&)> on_reply) {
  return [self = shared_from_this(), on_reply = std::move(on_reply), verb = change.verb,
          service = change.entity->subject == EntityType::service ? change.entity->name : ""](Reply& reply) {
    // An error would also discard the new token, which only this reply has.
    const bool only_grants_access = service.empty() && (reply.created || verb == ChangeType::sign_in);
    sync_accounts_on_all_nodes(
        self->shards_, {!only_grants_access, self->domain_, service},
        [self, on_reply, result = std::move(reply)](const std::optional<RequestError>& error) mutable {
          error ? self->respond_with_error(*error) : self->run_guarded([&] { on_reply(result); });
        });
  };
}

void Call::handle_problem(const RequestError& error) {
  if (error.kind != ErrorKind::precondition_failed || !on_conflict_) return respond_with_error(error);
  run_guarded([&] { std::exchange(on_conflict_, nullptr)(shared_from_this()); });
}

void Call::query_shard(ShardId shard, std::string_view name, std::string argument,
                       std::function<void(std::string&)> on_body) {
  shards_.calls.send_call({shard, name, std::move(argument)},
                          [self = shared_from_this(), on_body = std::move(on_body)](ShardResponse response) {
                            if (response.problem)
                              return self->respond_with_error(to_request_error(*response.problem));
                            self->run_guarded([&] { on_body(response.body); });
                          });
}

void Call::sync_accounts(std::function<void()> work) {
  shards_.journal.sync({}, [self = shared_from_this(), work = std::move(work),
                            started_at = system_clock().steady()](bool is_synced) {
    if (is_synced && self->shards_.cluster) self->shards_.cluster->renew_account_lease(started_at);
    if (is_synced) return self->exchange_->run_on_loop([self, work] { self->run_guarded(work); });
    self->respond_with_error({ErrorKind::unavailable, "unavailable",
                              "the journal cannot be reached, so the users and domains could be stale"});
  });
}

void Call::read_views(std::function<void(ViewReader&)> work) {
  shards_.views.read(shard(), std::move(work), std::bind_front(&Call::respond_with_error, shared_from_this()),
                     get_freshness());
}

Freshness Call::get_freshness() const {
  const bool may_lag = exchange_->method() == "GET" && exchange_->get_header("Cache-Control") == "max-stale";
  return may_lag ? Freshness::recent : Freshness::latest;
}

void Call::respond_with_exception(const std::exception& error) const {
  if (const auto* request_error = dynamic_cast<const RequestError*>(&error))
    return respond_with_error(*request_error);
  spdlog::error("{} {} failed: {}", exchange_->method(), route_ ? route_->path : "", error.what());
  respond_with_error({ErrorKind::internal, "internal", "internal error; the server's log has the cause"});
}

}  // namespace waybill::api
