#include "tools/server/engine/cleanup_service.hpp"

#include <map>

#include "events/account/permissions.hpp"
#include "events/support/json/document.hpp"

namespace waybill {
namespace {

class CleanupExecutor final : public Executor {
 public:
  CleanupExecutor(const ShardAccess& shards, const Clock& clock) : shards_(shards), clock_(clock) {}

  void set_report_sink(ReportSink sink) override { sink_ = std::move(sink); }

  void start(std::vector<Assignment> assignments) override {
    for (const Assignment& assignment : assignments) {
      const schema::AttemptT& attempt = assignment.attempt;
      const Key key{attempt.task, attempt.token};
      try {
        const json::Document input{attempt.input.empty() ? std::string_view{"{}"} : attempt.input};
        BulkRequest operation =
            read_cleanup_request(input.root(), attempt.domain, std::string(cleanup_service), clock_.now());
        operation.should_continue = [this, key] { return !running_.at(key); };
        running_[key] = std::nullopt;
        run_bulk_operation(shards_, std::move(operation),
                           [this, key](const BulkResult& result) { finish(key, result); });
      } catch (const RequestError& error) {
        finish(key, {.error = RequestError(error.kind, error.code, "input: " + std::string(error.what()))});
      }
    }
  }

  void stop(TaskId task, std::uint64_t token, StopReason reason) override {
    if (const auto found = running_.find({task, token}); found != running_.end()) found->second = reason;
  }

 private:
  /// The task and the attempt's token.
  using Key = std::pair<TaskId, std::uint64_t>;

  void finish(Key key, const BulkResult& result) {
    using enum schema::ReportStatus;
    schema::ReportT report;
    std::tie(report.task, report.token) = key;
    if (result.error) {
      report.status = fail;
      report.message = result.error->what();
      report.retry = result.error->kind != ErrorKind::invalid_request;
    } else {
      const bool is_abandoned = running_.at(key) == StopReason::abandon;
      report.status = result.is_complete ? success : is_abandoned ? aborted : interrupted;
      report.output = result.to_json();
    }
    running_.erase(key);
    sink_({std::move(report)});
  }

  const ShardAccess shards_;
  const Clock& clock_;
  ReportSink sink_;
  /// The value is set when the attempt has been asked to stop.
  std::map<Key, std::optional<StopReason>> running_;
};

}  // namespace

BulkRequest read_cleanup_request(json::Value settings, std::string domain, std::string by, Timestamp now) {
  settings.require_object({"older_than_ms", "dry_run", "force"});
  BulkRequest operation =
      make_cleanup_request(std::move(domain), std::move(by), now - settings["older_than_ms"].get_integer());
  if (const auto dry_run = settings["dry_run"]) operation.act.dry_run = dry_run.get_boolean();
  if (const auto force = settings["force"]) operation.act.force = force.get_boolean();
  return operation;
}

std::unique_ptr<Executor> make_cleanup_executor(const ShardAccess& shards, const Clock& clock) {
  return std::make_unique<CleanupExecutor>(shards, clock);
}

}  // namespace waybill
