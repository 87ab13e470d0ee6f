#include "tools/server/engine/bulk_operation.hpp"

#include <spdlog/spdlog.h>

#include "events/support/buffers.hpp"
#include "events/support/json/writer.hpp"
#include "projections/entities/account_cache.hpp"
#include "tools/server/engine/filter_encoding.hpp"
#include "tools/server/engine/shard_calls.hpp"
#include "tools/server/engine/shard_operation.hpp"

namespace waybill {
namespace {

constexpr std::string_view bulk_call_name = "bulk";
constexpr Millis cancellation_check_ms = 100;

std::string encode_request(const BulkRequest& request) {
  schema::BulkCallT call;
  call.domain = request.domain;
  call.by = request.by;
  call.filter = encode_filter(request.filter);
  call.filter_json = request.filter_json;
  call.act = std::make_unique<schema::ActT>(request.act);
  call.excluded_service = request.excluded_service;
  return pack(call);
}

BulkRequest decode_request(std::string_view bytes) {
  const auto call = unpack<schema::BulkCall>(bytes);
  return {call.domain, call.by, decode_filter(*call.filter), call.filter_json,
          *call.act,   {},      call.excluded_service};
}

std::string encode_result(const BulkResult& result) {
  schema::BulkPartT part;
  part.matched = result.matched;
  part.changed = result.changed;
  part.is_complete = result.is_complete;
  part.unfinished_count = result.unfinished_count;
  part.unfinished = result.unfinished;
  part.is_erased_locally = result.is_erased_locally;
  part.due_by = result.due_by;
  if (result.error) part.error = make_problem(*result.error);
  return pack(part);
}

BulkResult decode_result(const ShardResponse& response) {
  if (response.problem) return {.error = to_request_error(*response.problem)};
  const auto part = unpack<schema::BulkPart>(response.body);
  return {.matched = part.matched,
          .changed = part.changed,
          .is_complete = part.is_complete,
          .unfinished_count = part.unfinished_count,
          .unfinished = part.unfinished,
          .is_erased_locally = part.is_erased_locally,
          .due_by = part.due_by,
          .error = part.error ? std::optional(to_request_error(*part.error)) : std::nullopt};
}

/// The archive may have tasks from the shards of a deleted service, or of an earlier domain with the same
/// name.
ShardSet select_operation_shards(const ShardAccess& shards, const BulkRequest& request) {
  if (request.act.action == schema::Action::erase && shards.archive)
    return make_full_shard_set(shards.journal.shard_count());
  return shards.accounts.get_placement(request.domain)->get_shards();
}

/// Runs on the main loop.
class BulkOperation : public std::enable_shared_from_this<BulkOperation> {
 public:
  BulkOperation(const ShardAccess& shards, BulkRequest request, std::function<void(const BulkResult&)> done)
      : shards_(shards), request_(std::move(request)), done_(std::move(done)) {}

  void run_next_shard() {
    const ShardId shard = list_shards(remaining_shards_).front();
    remaining_shards_.reset(shard);
    const auto on_result = std::bind_front(&BulkOperation::add_result, shared_from_this());
    shard_pin_ = shards_.calls.pin_shard(shard);
    if (shard_pin_) return run_shard_operation(shards_, shard, request_, on_result);
    const auto cancel = shards_.calls.send_call(
        {shard, bulk_call_name, encode_request(request_), OutgoingShardCall::Kind::write},
        [on_result](const ShardResponse& response) { on_result(decode_result(response)); });
    cancellation_timer_ = shards_.loop.make_timer([this, cancel] {
      is_cancelled_ = request_.should_continue && !request_.should_continue();
      is_cancelled_ ? cancel() : cancellation_timer_->schedule_in(cancellation_check_ms);
    });
    cancellation_timer_->schedule_in(cancellation_check_ms);
  }

 private:
  void add_result(const BulkResult& part) {
    shard_pin_.reset();
    cancellation_timer_.reset();
    result_.matched += part.matched;
    result_.changed += part.changed;
    result_.unfinished_count += part.unfinished_count;
    result_.unfinished.append_range(part.unfinished);
    result_.is_erased_locally &= part.is_erased_locally;
    result_.due_by = std::max(result_.due_by, part.due_by);
    if (part.is_complete && remaining_shards_.any() && !is_cancelled_) return run_next_shard();
    result_.is_complete = part.is_complete && remaining_shards_.none();
    if (part.error && !is_cancelled_) set_error(*part.error);
    finish();
  }

  void set_error(const RequestError& error) {
    const bool has_changed = result_.changed && !request_.act.dry_run;
    result_.error.emplace(
        error.kind, error.code,
        has_changed ? fmt::format("{} ({} tasks were changed before that)", error.what(), result_.changed)
                    : error.what());
  }

  void finish() {
    std::ranges::sort(result_.unfinished);
    result_.unfinished.resize(std::min<std::size_t>(result_.unfinished.size(), listed_unfinished_max));
    if (!request_.act.dry_run) {
      spdlog::info("{} by {} in domain {}: {} tasks matched, {} changed",
                   EnumNameOperationType(get_operation_type(result_.action)), request_.by, request_.domain,
                   result_.matched, result_.changed);
    }
    done_(result_);
  }

  const ShardAccess shards_;
  const BulkRequest request_;
  const std::function<void(const BulkResult&)> done_;
  ShardSet remaining_shards_ = select_operation_shards(shards_, request_);
  /// Set while this node runs a shard's part.
  ShardPin shard_pin_;
  /// Set while another node runs a shard's part.
  std::unique_ptr<Timer> cancellation_timer_;
  bool is_cancelled_ = false;
  BulkResult result_{
      .action = request_.act.action, .is_dry_run = request_.act.dry_run, .is_erased_locally = true};
};

}  // namespace

std::string BulkResult::to_json() const {
  std::string text;
  JsonWriter json(text);
  json.begin_object().key("matched").number(matched);
  json.key(action == schema::Action::erase ? "erased" : "changed").number(changed);
  if (action == schema::Action::erase) {
    json.key("unfinished").number(unfinished_count).key("unfinished_ids").begin_array();
    for (const TaskId id : unfinished) json.id(id);
    json.end_array();
  }
  if (action == schema::Action::remove && is_complete) json.key("trimmed").boolean(is_erased_locally);
  if ((action == schema::Action::erase || action == schema::Action::remove) && is_complete && !is_dry_run) {
    json.key("state").string(is_erased_locally && !due_by ? "erased" : "pending");
    json.key("due_by").time_or_null(due_by.value_or(0));
  }
  json.end_object();
  return text;
}

BulkRequest make_cleanup_request(std::string domain, std::string by, Timestamp ended_by) {
  BulkRequest request{std::move(domain), std::move(by)};
  std::ranges::copy_if(schema::EnumValuesStatus(), std::back_inserter(request.filter.statuses), is_final);
  request.filter.created_before = ended_by + 1;
  JsonWriter(request.filter_json)
      .begin_object()
      .key("ended_before")
      .time(std::max<Timestamp>(ended_by + 1, 0))
      .end_object();
  request.act.action = schema::Action::remove;
  request.act.ended_by = ended_by;
  return request;
}

schema::OperationType get_operation_type(schema::Action action) {
  using enum schema::OperationType;
  if (action == schema::Action::remove) return cleanup;
  if (action == schema::Action::erase) return erase;
  if (action == schema::Action::retry) return retry;
  return action == schema::Action::interrupt ? interrupt : restart;
}

void add_bulk_operation_handler(const ShardAccess& shards) {
  shards.calls.add_handler(bulk_call_name, [shards](const IncomingShardCallPtr& call) {
    BulkRequest request = decode_request(call->argument());
    request.should_continue = [call] { return !call->is_cancelled(); };
    run_shard_operation(shards, call->shard(), std::move(request),
                        [call](const BulkResult& result) { call->respond_with_body(encode_result(result)); });
  });
}

void run_bulk_operation(const ShardAccess& shards, BulkRequest request,
                        std::function<void(const BulkResult&)> done) {
  const auto operation = std::make_shared<BulkOperation>(shards, std::move(request), std::move(done));
  shards.loop.post([operation] { operation->run_next_shard(); });
}

}  // namespace waybill
