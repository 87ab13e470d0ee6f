#include "tools/server/api/routing/router.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "tools/server/api/nodes/health.hpp"
#include "tools/server/api/routing/call_forwarding.hpp"

namespace waybill::api {
namespace {

RequestError make_starting_error() {
  return {ErrorKind::unavailable, "starting", "the server is replaying its journal; try again shortly"};
}

std::string_view get_target_path(std::string_view target) { return target.substr(0, target.find('?')); }

void check_parameters(const Route& route, const Parameters& parameters) {
  for (auto parameter = parameters.begin(); parameter != parameters.end(); ++parameter) {
    const std::string& name = parameter->first;
    const auto matches = [&](std::string_view known) {
      return known.ends_with('.') ? name.starts_with(known) && name != known : name == known;
    };
    if (name != "domain" && std::ranges::none_of(route.parameters, matches)) {
      auto known = route.parameters;
      known.emplace_back("domain");
      std::ranges::replace(known, std::string_view{"attribute."}, std::string_view{"attribute.NAME"});
      throw make_invalid_request(fmt::format("\"{}\" is not a query parameter of {} {}; {}",
                                             make_excerpt(name), route.method, route.path,
                                             format_suggestion(name, known)));
    }
    if (name == "domain") check_domain_name(parameter->second, "domain");
    if (name != "status" && name != "run_state" &&
        std::ranges::find(parameters.begin(), parameter, name, &Parameters::value_type::first) != parameter) {
      throw make_invalid_field(make_excerpt(name), "is given twice");
    }
  }
}

}  // namespace

Router::Router(const ShardAccess& shards, Routes routes, std::string administrator_token)
    : shards_(shards), authorizer_(shards, std::move(administrator_token)) {
  for (Route& definition : routes) {
    const auto route = std::make_shared<const Route>(std::move(definition));
    const std::string_view path = route->path;
    const std::size_t begin = std::min(path.find('{'), path.size());
    const std::size_t end = std::min(path.find('/', begin), path.size());
    patterns_.push_back({route, path.substr(0, begin), path.substr(begin, end - begin), path.substr(end)});
  }
  std::ranges::stable_partition(patterns_,
                                [](const Pattern& pattern) { return pattern.placeholder.empty(); });
  shards.calls.add_handler(route_call_name, std::bind_front(&Router::handle_forwarded_call, this));
}

std::optional<std::string_view> Router::Pattern::match(std::string_view path) const {
  if (placeholder.empty()) return path == prefix ? std::optional{std::string_view{}} : std::nullopt;
  if (path.size() <= prefix.size() + suffix.size() || !path.starts_with(prefix) || !path.ends_with(suffix)) {
    return std::nullopt;
  }
  const std::string_view text = path.substr(prefix.size(), path.size() - prefix.size() - suffix.size());
  return text.contains('/') ? std::nullopt : std::optional{text};
}

void Router::handle(http::ExchangePtr exchange) {
  const auto call = std::make_shared<Call>(shards_, std::move(exchange));
  call->run_guarded([&] { dispatch(call); });
}

void Router::handle_forwarded_call(const IncomingShardCallPtr& incoming) const {
  const auto call =
      std::make_shared<Call>(shards_, make_forwarded_exchange(incoming, shards_.node.get_current_loop()));
  call->is_forwarded_ = true;
  call->received_at_ = get_root<schema::RouteCall>(incoming->argument()).received_at();
  call->shard_ = incoming->shard();
  call->run_guarded([&] { dispatch(call); });
}

void Router::dispatch(const CallPtr& call) const {
  const std::string_view target = call->exchange().target();
  const std::string_view path = get_target_path(target);
  const std::string_view method = call->exchange().method() == "HEAD" ? "GET" : call->exchange().method();
  if (path.size() < target.size()) call->parameters_ = decode_query(target.substr(path.size() + 1));

  for (const Pattern& pattern : patterns_) {
    const auto text = pattern.match(path);
    if (!text || pattern.route->method != method) continue;
    call->route_ = pattern.route;
    call->name_ = decode_segment(*text);
    if (!is_open_ && !call->is_forwarded_ &&
        (pattern.route->right != Right::none || pattern.route->needs_accounts))
      throw make_starting_error();
    return authorizer_.authorize(call, std::bind_front(&Router::invoke_route, this));
  }

  const auto respond_no_route = [this, method, path](const CallPtr& unrouted) {
    unrouted->exchange().respond(make_no_route_response(method, path));
  };
  path.starts_with("/v1/") ? authorizer_.authorize(call, respond_no_route) : respond_no_route(call);
}

http::Response Router::make_no_route_response(std::string_view method, std::string_view path) const {
  const auto matched = std::ranges::find_if(
      patterns_, [&](const Pattern& pattern) { return pattern.match(path).has_value(); });
  if (matched == patterns_.end())
    return http::make_problem_response(
        make_not_found(fmt::format("the API has no path {}", make_excerpt(path))));
  std::vector<std::string_view> methods;
  for (const Pattern& pattern : patterns_) {
    if (pattern.route->path == matched->route->path) methods.push_back(pattern.route->method);
  }
  const std::string allowed = fmt::to_string(fmt::join(methods, ", "));
  http::Response response = http::make_problem_response(
      {ErrorKind::method_not_allowed, "method_not_allowed",
       fmt::format("{} takes {}, not {}", make_excerpt(path), allowed, make_excerpt(method))});
  response.headers.emplace_back("Allow", allowed);
  return response;
}

void Router::invoke_route(const CallPtr& call) const {
  const Route& route = *call->route_;
  if (route.right != Right::none && route.scope != Scope::task) check_parameters(route, call->parameters_);
  if (route.path.contains("{name}")) check_name(call->name_, "name");
  if (route.method == "GET") return place_call(call);
  // Any other method may write or send something, unless the right to read suffices for it.
  if (call->shards_.node.settings().is_read_only && route.right != Right::read) {
    throw RequestError(
        ErrorKind::forbidden, "read_only",
        fmt::format("this server runs with --read-only, so it rejects {} {}", route.method, route.path));
  }

  const std::string_view encoding = call->exchange().get_header("Content-Encoding");
  if (!encoding.empty() && encoding != "identity") {
    throw RequestError(ErrorKind::unsupported_media_type, "encoded_body",
                       "Content-Encoding is not supported; send the body uncompressed");
  }
  call->exchange().set_account(call->domain_);
  if (route.streams_body) return route.handle(call);
  call->exchange().read_body(limits::body_bytes_max, [this, call](std::string body) {
    call->body_ = std::move(body);
    call->run_guarded([&] {
      call->check_authorization();
      place_call(call);
    });
  });
}

void Router::place_call(const CallPtr& call) const {
  const Route& route = *call->route_;
  if (call->is_forwarded_) return run_handler(call);
  if (route.merge) return forward_to_shards(call, route.select_shards(*call), route.merge);
  if (route.scope == Scope::task) {
    const std::optional<TaskId> id = parse_id(call->name_);
    if (!id || get_task_shard(*id) >= shards_.journal.shard_count()) throw make_unknown_task_error(*call);
    call->shard_ = get_task_shard(*id);
  } else if (route.select_shard) {
    call->shard_ = route.select_shard(*call);
  } else {
    return route.handle(call);
  }
  call->shard_pin_ = shards_.calls.pin_shard(call->shard());
  call->shard_pin_ ? run_handler(call) : forward_to_shard(call, call->shard());
}

void Router::run_handler(const CallPtr& call) const {
  const Route& route = *call->route_;
  if (route.scope != Scope::task) return route.handle(call);
  authorizer_.authorize_task(call, [](const CallPtr& authorized) {
    check_parameters(*authorized->route_, authorized->parameters_);
    authorized->route_->handle(authorized);
  });
}

void respond_while_starting(const http::ExchangePtr& exchange) {
  exchange->respond(get_target_path(exchange->target()) == "/healthz"
                        ? make_health_response()
                        : http::make_problem_response(make_starting_error()));
}

}  // namespace waybill::api
