#include "actors/node/local_attempts.hpp"

#include <utility>

namespace waybill {
namespace {

/// Also bounds the delay of an interrupt when the task's shard is on another node.
constexpr Millis renewal_ms = 1'000;
/// An attempt is cancelled this long before its lease could expire, so that it never overlaps the next
/// attempt.
constexpr Millis lease_margin_ms = 5'000;

}  // namespace

LocalAttempts::LocalAttempts(Node& node, const NodeContext& context, Loop& loop,
                             std::function<bool(ShardId)> is_shard_local,
                             std::function<void(Executor&)> on_attempt_ended)
    : node_(node),
      context_(context),
      loop_(loop),
      is_shard_local_(std::move(is_shard_local)),
      on_attempt_ended_(std::move(on_attempt_ended)),
      timer_(loop.make_timer([this] { renew_leases(); })) {}

void LocalAttempts::post_reports(std::vector<schema::ReportT> reports) {
  loop_.post([this, reports = std::move(reports)]() mutable { handle_reports(std::move(reports)); });
}

void LocalAttempts::start(Executor& executor, std::vector<Assignment> assignments,
                          const std::shared_ptr<void>& shard_pin) {
  const Millis now = context_.clock.steady();
  for (const Assignment& assignment : assignments) {
    running_[{assignment.attempt.task, assignment.attempt.token}] = {&executor, now, shard_pin};
  }
  executor.start(std::move(assignments));
  schedule_renewal();
}

void LocalAttempts::stop(const StopRequest& request) {
  const auto found = running_.find({request.task, request.token});
  if (found != running_.end()) found->second.executor->stop(request.task, request.token, request.reason);
}

void LocalAttempts::abandon_all() {
  for (const auto& [key, running] : running_)
    running.executor->stop(key.first, key.second, StopReason::abandon);
}

bool LocalAttempts::is_idle() const {
  return running_.empty() && std::ranges::all_of(outboxes_, [](const auto& entry) {
           return entry.second.reports.empty() && !entry.second.requests_in_flight;
         });
}

void LocalAttempts::handle_reports(std::vector<schema::ReportT> reports) {
  std::vector<Executor*> freed;
  for (schema::ReportT& report : reports) {
    if (report.status != schema::ReportStatus::progress) {
      if (const auto running = running_.extract({report.task, report.token})) {
        freed.push_back(running.mapped().executor);
      }
    }
    outboxes_[get_task_shard(report.task)].reports.push_back(std::move(report));
  }
  for (const auto& [shard, outbox] : outboxes_) send_reports(shard);
  for (Executor* executor : freed) on_attempt_ended_(*executor);
}

void LocalAttempts::send_reports(ShardId shard) {
  Outbox& outbox = outboxes_[shard];
  // Two requests to another node could be reordered, which would truncate a log.
  if (outbox.reports.empty() || (outbox.requests_in_flight && !is_shard_local_(shard))) return;
  schema::ReportsT body;
  body.incarnation = node_.settings().incarnation;
  for (const schema::ReportT& report : outbox.reports)
    body.reports.push_back(std::make_unique<schema::ReportT>(report));
  ++outbox.requests_in_flight;
  node_.send_request(
      shard, make_request({}, node_.settings().name, std::move(body)),
      [this, shard, reports = std::exchange(outbox.reports, {}), sent_at = context_.clock.steady()](
          const Reply& reply) mutable { handle_reply(shard, std::move(reports), sent_at, reply); });
}

void LocalAttempts::handle_reply(ShardId shard, std::vector<schema::ReportT> reports, Millis sent_at,
                                 const Reply& reply) {
  Outbox& outbox = outboxes_[shard];
  --outbox.requests_in_flight;
  if (reply.problem) {
    if (reply.problem->code == leases_paused_code) {
      for (auto& [key, running] : running_) {
        if (get_task_shard(key.first) == shard) running.renewed_at = std::max(running.renewed_at, sent_at);
      }
    }
    // The next tick resends them. It creates a new renewal for a report that has no content.
    std::erase_if(reports, [](const schema::ReportT& report) {
      return report.status == schema::ReportStatus::progress && report.log.empty() && !report.progress;
    });
    outbox.reports.insert(outbox.reports.begin(), std::move_iterator(reports.begin()),
                          std::move_iterator(reports.end()));
    return schedule_renewal();
  }
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const schema::ReportT& report = reports[i];
    const auto running = running_.find({report.task, report.token});
    if (running == running_.end()) continue;
    const schema::ReportResultT& result = *reply.results.at(i);
    running->second.renewed_at = std::max(running->second.renewed_at, sent_at);
    if (!result.ok) stop({report.task, report.token, StopReason::abandon});
    if (result.interrupt) stop({report.task, report.token, StopReason::interrupt});
  }
  send_reports(shard);
}

void LocalAttempts::schedule_renewal() {
  if (!is_idle() && !std::exchange(is_renewal_scheduled_, true)) timer_->schedule_in(renewal_ms);
}

void LocalAttempts::renew_leases() {
  is_renewal_scheduled_ = false;
  const Millis now = context_.clock.steady();
  for (const auto& [key, running] : running_) {
    const auto [task, token] = key;
    if (now - running.renewed_at > local_lease_ms - lease_margin_ms) {
      running.executor->stop(task, token, StopReason::abandon);
    } else if (now - running.renewed_at >= renewal_ms / 2) {
      schema::ReportT& renewal = outboxes_[get_task_shard(task)].reports.emplace_back();
      renewal.task = task;
      renewal.token = token;
      renewal.status = schema::ReportStatus::progress;
    }
  }
  for (const auto& [shard, outbox] : outboxes_) send_reports(shard);
  schedule_renewal();
}

}  // namespace waybill
