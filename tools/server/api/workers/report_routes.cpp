// POST /v1/reports: sends workers' reports to the shards of their tasks, followed by an optional claim.
#include <map>

#include "events/journal/journal.hpp"
#include "events/support/text.hpp"
#include "events/task/workflow_json.hpp"
#include "projections/entities/account_cache.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/api/workers/claim_routes.hpp"
#include "tools/server/api/workflows/workflow_reading.hpp"

namespace waybill::api {
namespace {

using schema::ReportStatus;

constexpr std::string_view stale_attempt_code = "stale_attempt";
/// Low enough that sums of log offsets cannot overflow.
constexpr std::int64_t log_skipped_max = std::int64_t{1} << 48;

/// In the order of their names in `read_report`.
constexpr ReportStatus reported_statuses[] = {
    ReportStatus::progress, ReportStatus::success,     ReportStatus::fail,   ReportStatus::interrupted,
    ReportStatus::returned, ReportStatus::not_started, ReportStatus::suspend};

schema::ReportT read_report(json::Value object) {
  object.require_object({"task", "token", "status", "message", "output", "retry", "transport_time_ms",
                         "progress", "log", "log_skipped", "process_id", "checkpoints", "cursor", "until",
                         "signals", "failed_step"});
  schema::ReportT report;
  report.task = parse_id(object["task"].get_string()).value_or(0);
  report.token = parse_id(object["token"].get_string()).value_or(0);
  report.status = reported_statuses[object["status"].get_choice_index(
      {"progress", "success", "fail", "interrupted", "return", "not_started", "suspend"})];
  report.workflow = read_workflow_report(object, report.status);
  if (const auto message = object["message"]) {
    report.message = to_valid_utf8(message.get_string(limits::body_bytes_max), limits::message_bytes_max);
  }
  report.output = object["output"].get_raw_json();
  if (const auto retry = object["retry"]) report.retry = retry.get_boolean();
  if (const auto time = object["transport_time_ms"])
    report.transport_time_ms = time.get_integer(0, timestamp_max);
  if (const auto progress = object["progress"]) {
    report.progress = std::make_unique<schema::ProgressT>();
    report.progress->done = progress.require_object({"done", "total"})["done"].get_integer();
    if (const auto total = progress["total"]) report.progress->total = total.get_integer();
  }
  if (const auto log = object["log"]) report.log = log.get_string(limits::body_bytes_max);
  if (const auto skipped = object["log_skipped"])
    report.log_skipped = skipped.get_integer(0, log_skipped_max);
  if (const auto id = object["process_id"]) report.process_id = id.get_integer(0, UINT32_MAX);
  return report;
}

/// Merges the replies of several shards into one response. Only the call's loop uses it.
struct ReportResults {
  struct Result {
    std::string task;
    bool ok = false;
    bool interrupt = false;
    std::string code;
    std::string detail;
    /// Set if the report is a `suspend`.
    std::optional<bool> is_suspended;
    std::unique_ptr<schema::WorkflowPageT> workflow;
  };

  void merge_reply(const std::vector<std::uint32_t>& indexes, Reply& reply) {
    if (reply.next_claim) claim_reply = std::move(reply.next_claim);
    for (std::size_t i = 0; i < indexes.size(); ++i) {
      Result& result = results[indexes[i]];
      schema::ReportResultT& shard_result = *reply.results.at(i);
      result.ok |= shard_result.ok;
      result.interrupt |= shard_result.interrupt;
      if (shard_result.is_suspended) result.is_suspended = true;
      if (shard_result.workflow) result.workflow = std::move(shard_result.workflow);
      result.detail += shard_result.detail;
      if (shard_result.code != stale_attempt_code && !shard_result.code.empty())
        result.code = std::move(shard_result.code);
    }
  }

  void complete_one_request(const CallPtr& call) {
    if (--pending_count > 0) return;
    call->respond_json(200, [&](JsonWriter& out) {
      out.begin_object().key("results").begin_array();
      for (const Result& result : results) {
        out.begin_object().key("task").string(result.task).key("ok").boolean(result.ok);
        out.key("interrupt").boolean(result.interrupt);
        if (!result.ok) out.key("code").string(result.code.empty() ? stale_attempt_code : result.code);
        out.member_if_set("detail", result.detail);
        if (result.is_suspended) out.key("suspended").boolean(*result.is_suspended);
        if (result.workflow) write_page_members(out, *result.workflow);
        out.end_object();
      }
      out.end_array();
      if (claim_reply) write_next_claim_result(out, call, *claim_reply);
      out.end_object();
    });
  }

  std::vector<Result> results;
  std::unique_ptr<Reply> claim_reply;
  std::size_t pending_count = 1;
};

struct ShardReports {
  schema::ReportsT reports;
  /// The index of each report in the request.
  std::vector<std::uint32_t> indexes;
};

/// A task id encodes its shard but not its domain, so reports go to each of the caller's domains on `shard`.
/// At most one of them has the task. The administrator's empty domain matches all.
std::vector<std::string> get_report_domains(const Call& call, ShardId shard) {
  if (shard >= call.shards().journal.shard_count()) return {};
  if (!call.domains()) return {""};
  std::vector<std::string> domains;
  for (const std::string& domain : *call.domains()) {
    if (call.shards().accounts.get_placement(domain)->get_shards()[shard]) domains.push_back(domain);
  }
  return domains;
}

struct ReportsRequest {
  Request request;
  /// As in ShardReports.
  std::vector<std::uint32_t> indexes;
};

/// The claim follows the last of `requests`, so that it can start what the reports have unblocked.
void attach_claim(Call& call, schema::ClaimT claim, std::vector<ReportsRequest>& requests,
                  ReportResults& response) {
  try {
    select_claim_domain(call);
  } catch (const RequestError& error) {
    response.claim_reply = std::make_unique<Reply>(make_error_reply(error));
    return;
  }
  if (requests.empty())
    requests.push_back({make_request(call.domain(), call.caller().name, schema::ReportsT{}), {}});
  requests.back().request.next_claim =
      std::make_unique<Request>(make_request(call.domain(), call.caller().name, std::move(claim)));
}

void handle_reports(const CallPtr& call) {
  const auto response = std::make_shared<ReportResults>();
  std::map<ShardId, ShardReports> shards;
  std::optional<schema::ClaimT> claim;
  {
    const json::Document body(call->body().empty() ? "{}" : std::string_view(call->body()), "the body",
                              workflow_payload_fields);
    const auto reports =
        body.root().require_object({"reports", "claim"})["reports"].get_items(limits::batch_max);
    if (const auto object = body.root()["claim"]) claim = read_next_claim(object);
    response->results.reserve(reports.size());
    for (const json::Value object : reports) {
      auto report = std::make_unique<schema::ReportT>(read_report(object));
      const auto is_suspended = report->status == ReportStatus::suspend ? std::optional(false) : std::nullopt;
      if (report->task) {
        ShardReports& shard_reports = shards[get_task_shard(report->task)];
        shard_reports.indexes.push_back(response->results.size());
        shard_reports.reports.reports.push_back(std::move(report));
      }
      response->results.push_back(
          {.task = std::string(object["task"].get_string()), .is_suspended = is_suspended});
    }
  }

  std::vector<ReportsRequest> requests;
  for (auto& [shard, shard_reports] : shards) {
    const auto domains = get_report_domains(*call, shard);
    for (const std::string& domain : domains) {
      auto reports = &domain == &domains.back() ? std::move(shard_reports.reports)
                                                : schema::ReportsT(shard_reports.reports);
      requests.push_back(
          {make_request(domain, call->caller().name, std::move(reports)), shard_reports.indexes});
    }
  }
  if (claim) attach_claim(*call, std::move(*claim), requests, *response);
  for (ReportsRequest& part : requests) {
    ++response->pending_count;
    call->send_request(std::move(part.request),
                       [call, response, indexes = std::move(part.indexes)](Reply& reply) {
                         response->merge_reply(indexes, reply);
                         response->complete_one_request(call);
                       });
  }
  response->complete_one_request(call);
}

}  // namespace

void add_report_routes(Routes& routes) {
  routes.push_back({"POST", "/v1/reports", Right::work, Scope::domains, handle_reports});
}

}  // namespace waybill::api
