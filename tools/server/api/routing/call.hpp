// An authorized request, as its route's handler sees it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "actors/requests.hpp"
#include "events/account/placement.hpp"
#include "events/commit/ids.hpp"
#include "events/support/json/document.hpp"
#include "events/support/json/writer.hpp"
#include "tools/server/api/routing/route.hpp"
#include "tools/server/api/routing/url_decoding.hpp"
#include "tools/server/engine/shard_access.hpp"
#include "tools/server/engine/shard_pins.hpp"
#include "tools/server/http/exchange.hpp"

namespace waybill {
class ViewReader;
enum class Freshness;
struct DomainInstance;
}  // namespace waybill

namespace waybill::api {

RequestError make_unknown_token_error();
/// Throws a 401 if `user`, the result of a lookup by `token_sha256`, is null or that token has expired.
void check_token(const Entity* user, std::string_view token_sha256);

/// Thread-safe. Destroying a call that has no response closes its connection.
class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(const ShardAccess& shards, http::ExchangePtr exchange)
      : shards_(shards), exchange_(std::move(exchange)) {}
  /// Logs the request, at the level `debug`.
  ~Call();

  /// For headers, streamed bodies and responses, and disconnect notification.
  http::Exchange& exchange() const { return *exchange_; }

  /// The route's `{name}` or `{id}`: decoded, UTF-8, and not empty. A `{name}` has passed `check_name`.
  const std::string& name() const { return name_; }
  /// Decoded and UTF-8. Each is in `Route::parameters`, or is `domain`. Only `status` and `run_state` can
  /// repeat.
  const Parameters& parameters() const { return parameters_; }
  std::optional<std::string_view> find_parameter(std::string_view name) const;
  /// These throw a RequestError if the parameter is malformed or out of range.
  std::optional<std::int64_t> get_integer_parameter(std::string_view name, std::int64_t minimum,
                                                    std::int64_t maximum) const;
  std::optional<bool> get_boolean_parameter(std::string_view name) const;
  /// Returns the element of `choices` that `find_choice` finds.
  std::optional<std::string_view> get_choice_parameter(std::string_view name, json::Names choices) const;
  std::optional<Timestamp> get_time_parameter(std::string_view name) const;
  /// `limit`: 100 by default, 1,000 at most.
  std::size_t get_page_limit() const { return get_integer_parameter("limit", 1, 1000).value_or(100); }

  const std::string& body() const { return body_; }
  /// An empty body parses as `{}`. The document must outlive the values read from it.
  json::Document parse_json_body() const {
    return json::Document{body_.empty() ? std::string_view{"{}"} : body_};
  }

  using ConflictHandler = std::function<void(const CallPtr&)>;
  /// For a handler that derives `body` from an entity with `etag`, and passes the call to another handler. If
  /// the shard finds that the entity has changed, `on_conflict`, if set, runs instead of the 412 response.
  void replace_body(std::string body, std::string etag, ConflictHandler on_conflict) {
    body_ = std::move(body);
    base_etag_ = std::move(etag);
    on_conflict_ = std::move(on_conflict);
  }
  /// Empty unless `replace_body` was called.
  const std::string& base_etag() const { return base_etag_; }

  const Caller& caller() const { return caller_; }
  /// Empty for the administrator.
  const std::string& token_sha256() const { return token_sha256_; }
  /// See Scope. Empty if the route has none.
  const std::string& domain() const { return domain_; }
  /// Unset means every domain.
  const std::optional<std::vector<std::string>>& domains() const { return domains_; }
  /// For a route that authenticates its caller itself. Throws if the domain does not exist.
  void select_domain(std::string domain, std::string caller_name);
  TaskId task() const { return task_; }
  /// The shard whose views the handler reads. See `Route::select_shard`.
  ShardId shard() const { return shard_.value(); }
  /// The same in every shard that the request is forwarded to.
  Timestamp received_at() const { return received_at_; }
  const ShardAccess& shards() const { return shards_; }
  /// Of `domain()`.
  PlacementPtr get_placement() const;
  /// Repeats the authorization, for a call that has waited since. Returns the error if the token has been
  /// revoked or has expired, the domain has been deleted, or the caller has lost a right in it.
  std::optional<RequestError> find_authorization_error() const;
  /// Throws that error.
  void check_authorization() const;
  bool is_still_authorized() const { return !find_authorization_error(); }

  void respond(int status, std::string json) const { exchange_->respond({status, std::move(json)}); }
  /// `write` is called with a JsonWriter&.
  template <class Write>
  void respond_json(int status, const Write& write) const {
    std::string text;
    JsonWriter out(text);
    write(out);
    respond(status, std::move(text));
  }
  /// If a streamed response has begun, closes the connection instead.
  void respond_with_error(const RequestError& request_error) const {
    exchange_->respond(error_formatter_ ? error_formatter_(request_error)
                                        : http::make_problem_response(request_error));
  }
  /// For a protocol that has its own error responses. Not thread-safe.
  void set_error_formatter(std::function<http::Response(const RequestError&)> formatter) {
    error_formatter_ = std::move(formatter);
  }
  /// Runs `work`, and turns an exception into an error response. Use it in every callback that can throw.
  template <class Work>
  void run_guarded(const Work& work) const {
    try {
      work();
    } catch (const std::exception& error) {
      respond_with_exception(error);
    }
  }

  /// Sends `body` to the shards of `domain()` on behalf of the caller. An error reply becomes the response;
  /// any other reply goes to `on_reply`, inside `run_guarded`, on the call's loop. The call stays alive until
  /// then.
  template <class Body>
  void send_request(Body body, std::function<void(Reply&)> on_reply) {
    send_request(make_request(domain_, caller_.name, std::move(body)), std::move(on_reply));
  }
  void send_request(Request request, std::function<void(Reply&)> on_reply);
  /// Runs a query of ShardCalls on a node that keeps `shard`. Handles its response as `send_request` does.
  void query_shard(ShardId shard, std::string_view name, std::string argument,
                   std::function<void(std::string& body)> on_body);
  /// Runs `work` inside `run_guarded` on the call's loop, once the account cache has every acknowledged
  /// change.
  void sync_accounts(std::function<void()> work);
  /// Runs `work` inside `run_guarded` on a reader thread, at `get_freshness()`. The call stays alive until
  /// then.
  void read_views(std::function<void(ViewReader&)> work);
  Freshness get_freshness() const;

 private:
  friend class Authorizer;
  friend class Router;
  void respond_with_exception(const std::exception& error) const;
  void handle_problem(const RequestError& error);
  /// Returns a handler that calls `on_reply` once `change`, of an account, is in effect on every node.
  std::function<void(Reply&)> defer_until_account_sync(const schema::ChangeEntityT& change,
                                                       std::function<void(Reply&)> on_reply);
  /// Counts a write to the domain until the result is destroyed. Throws unless it is still authorized.
  std::shared_ptr<void> begin_domain_write() const;

  const ShardAccess shards_;
  http::ExchangePtr exchange_;
  std::shared_ptr<const Route> route_;
  std::string name_;
  Parameters parameters_;
  std::string body_;
  std::string base_etag_;
  ConflictHandler on_conflict_;
  Caller caller_;
  /// The caller's entity at authorization. Null for the administrator.
  std::shared_ptr<const schema::EntityT> user_;
  std::string token_sha256_;
  std::string domain_;
  /// Set if the request selected `domain_`.
  std::shared_ptr<DomainInstance> domain_instance_;
  std::optional<std::vector<std::string>> domains_;
  TaskId task_ = 0;
  std::optional<ShardId> shard_;
  /// Of `shard_`. For a forwarded call, the exchange has it instead.
  ShardPin shard_pin_;
  /// Whether another call has sent this one to a shard.
  bool is_forwarded_ = false;
  std::function<http::Response(const RequestError&)> error_formatter_;
  Timestamp received_at_ = system_clock().now();
  Millis started_at_ = system_clock().steady();
};

}  // namespace waybill::api
