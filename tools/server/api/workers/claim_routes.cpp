// POST /v1/claims: assigns attempts to workers.
#include "tools/server/api/workers/claim_routes.hpp"

#include <fmt/format.h>
#include <atomic>

#include "events/support/url.hpp"
#include "events/task/workflow_json.hpp"
#include "projections/entities/account_cache.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/api/workflows/workflow_reading.hpp"

namespace waybill::api {
namespace {

schema::ClaimT read_claim(json::Value body) {
  body.require_object({"worker", "services", "queue", "max", "wait_ms", "lease_ms", "claim_id", "workflows"});
  schema::ClaimT claim;
  claim.worker = body["worker"].get_name();
  const auto services = body["services"];
  if (const auto queue = body["queue"]) {
    if (services) queue.throw_invalid_value("cannot be given together with services");
    claim.queue = queue.get_name();
  } else {
    for (const auto service : services.get_items(limits::claim_services_max))
      claim.services.emplace_back(service.get_name());
    if (claim.services.empty()) services.throw_invalid_value("must name a service");
  }
  if (const auto max = body["max"]) claim.max = max.get_integer(1, limits::claim_max);
  if (const auto wait = body["wait_ms"]) claim.wait_ms = wait.get_integer(0, limits::claim_wait_ms_max);
  if (const auto lease = body["lease_ms"]) claim.lease_ms = lease.get_integer(1, limits::lease_ms_max);
  if (const auto id = body["claim_id"]) claim.claim_id = id.get_nonempty_string();
  read_claimed_workflows(body["workflows"], claim);
  return claim;
}

void write_attempt_document(JsonWriter& out, const schema::AttemptT& attempt) {
  const schema::DocumentT& document = *attempt.document;
  const std::string id = document.id.empty() ? format_id(attempt.task) : document.id;
  out.begin_object().key("id").string(id).key("content_type").string_or_null(document.content_type);
  out.key("size").number(document.size);
  if (attempt.content.size() == document.size) {
    write_content_field(out, attempt.content);
  } else {
    out.key("content_url")
        .string(fmt::format("/v1/documents/{}/content?domain={}", percent_encode(id), attempt.domain));
  }
  out.end_object();
}

void write_attempts(JsonWriter& out, const Reply& reply) {
  out.key("attempts").begin_array();
  for (const auto& attempt : reply.attempts) {
    out.begin_object().key("task").id(attempt->task).key("token").id(attempt->token);
    out.member_if_set("service", attempt->service).member_if_set("partner", attempt->partner);
    out.key("attempt").number(attempt->attempt).member_if_set("message_type", attempt->message_type);
    if (attempt->timeout_ms) out.key("timeout_ms").number(attempt->timeout_ms);
    attempt->input.empty() ? out.key("input").null() : out.key("input").raw(attempt->input);
    if (!attempt->attributes.empty()) write_named_values(out.key("attributes"), attempt->attributes);
    out.member_if_set("traceparent", attempt->traceparent).member_if_set("tracestate", attempt->tracestate);
    if (!attempt->headers.empty()) write_named_values(out.key("headers"), attempt->headers);
    if (attempt->document) write_attempt_document(out.key("document"), *attempt);
    if (attempt->workflow) write_claimed_page(out.key("workflow"), *attempt->workflow);
    out.end_object();
  }
  out.end_array();
}

/// Creates a callback that returns the attempts in `reply` to their shard. That uses no retry.
std::function<void()> make_return_callback(const CallPtr& call, const Reply& reply) {
  return [call, returns = make_returns(reply)] {
    if (!returns.reports.empty()) call->send_request(returns, [](Reply&) {});
  };
}

/// A claim with a `claim_id` can be repeated after a lost response, so a disconnect does not return its
/// attempts.
void respond_with_attempts(const CallPtr& call, const Reply& reply, bool is_repeatable) {
  if (const auto error = call->find_authorization_error()) {
    make_return_callback(call, reply)();
    return call->respond_with_error(*error);
  }
  call->exchange().set_disconnect_handler(is_repeatable ? nullptr : make_return_callback(call, reply));
  const bool is_returned = !is_repeatable && !call->exchange().is_connected();
  static const Reply empty_reply;
  call->respond_json(200, [&](JsonWriter& out) {
    write_attempts(out.begin_object(), is_returned ? empty_reply : reply);
    out.end_object();
  });
}

class ClaimHandler {
 public:
  ClaimHandler(std::uint64_t incarnation, std::size_t waiting_max)
      : last_waiter_id_(std::make_shared<std::atomic<std::uint64_t>>(incarnation)),
        waiting_max_(waiting_max) {}

  void operator()(const CallPtr& call) const {
    schema::ClaimT claim = read_claim(call->parse_json_body().root());
    // Over the limit, a claim still gets the tasks that are ready, but does not wait.
    const bool is_over_limit =
        claim.wait_ms > 0 && std::cmp_greater_equal(waiting_count_->load(), waiting_max_);
    if (is_over_limit) claim.wait_ms = 0;
    const auto waiting_slot = claim.wait_ms > 0 ? increment_while_held(waiting_count_) : nullptr;
    if (claim.wait_ms > 0) {
      claim.waiter = ++*last_waiter_id_;
      call->exchange().set_disconnect_handler([call, waiter = claim.waiter] {
        schema::CancelClaimT cancel;
        cancel.waiter = waiter;
        call->send_request(std::move(cancel), [](Reply&) {});
      });
    }
    const bool is_repeatable = !claim.claim_id.empty();
    call->send_request(std::move(claim), [call, waiting_slot, is_repeatable, is_over_limit,
                                          limit = waiting_max_](Reply& reply) {
      if (is_over_limit && reply.attempts.empty()) {
        throw RequestError(
            ErrorKind::overloaded, "too_many_claims",
            fmt::format("{} claims are waiting, which is the limit; claim again shortly", limit));
      }
      respond_with_attempts(call, reply, is_repeatable);
    });
  }

 private:
  /// Starts at the node's random incarnation, so that the ids of different nodes do not collide.
  std::shared_ptr<std::atomic<std::uint64_t>> last_waiter_id_;
  std::size_t waiting_max_;
  std::shared_ptr<std::atomic<int>> waiting_count_ = std::make_shared<std::atomic<int>>();
};

}  // namespace

schema::ClaimT read_next_claim(json::Value object) {
  schema::ClaimT claim = read_claim(object);
  if (claim.wait_ms > 0)
    object["wait_ms"].throw_invalid_value(
        "must be 0, because it would delay the reports' results; wait with POST /v1/claims");
  // The reports can fail after the claim has started attempts. Only a repeat can then get those.
  claim.claim_id = object["claim_id"].get_nonempty_string();
  return claim;
}

void select_claim_domain(Call& call) {
  if (!call.domain().empty()) return;
  call.caller().require_right(Right::work, default_domain);
  call.select_domain(std::string(default_domain), call.caller().name);
}

void write_next_claim_result(JsonWriter& out, const CallPtr& call, const Reply& claim_reply) {
  const std::optional<RequestError> error =
      claim_reply.problem ? to_request_error(*claim_reply.problem) : call->find_authorization_error();
  if (!error) return write_attempts(out, claim_reply);
  make_return_callback(call, claim_reply)();
  out.key("claim_error").raw(http::make_problem_response(*error).body);
}

void add_claim_routes(Routes& routes, std::uint64_t incarnation, std::size_t waiting_max) {
  routes.push_back(
      {"POST", "/v1/claims", Right::work, Scope::domain, ClaimHandler(incarnation, waiting_max)});
}

}  // namespace waybill::api
