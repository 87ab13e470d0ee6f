#include "tools/clients/cpp/workflow_session.hpp"

#include <thread>

#include <fmt/core.h>

#include "events/support/hash.hpp"
#include "events/support/limits.hpp"
#include "waybill/tasks.hpp"

namespace waybill {
namespace {

template <class Map>
const WorkflowSession::Entry* find_mapped_entry(const Map& entries, const typename Map::key_type& key) {
  const auto found = entries.find(key);
  return found != entries.end() ? &found->second : nullptr;
}

}  // namespace

template <class Request>
auto WorkflowSession::retry_while_unavailable(const Request& request) {
  for (; !attempt_->abandoned; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    try {
      return request();
    } catch (const Error& error) {
      if (error.status >= 400 && error.status < 500 && error.status != 429) throw;
    }
  }
  throw AttemptEnded{};
}

void WorkflowSession::begin_attempt(ClaimedAttempt& attempt) {
  attempt_ = &attempt;
  generation_ = attempt.history->generation;
  if (attempt.history->after <= cursor_) return apply_page(*attempt.history);
  send_report(schema::ReportStatus::progress);
}

const WorkflowSession::Entry* WorkflowSession::find_result(const std::string& name) const {
  return find_mapped_entry(results_, name);
}

const WorkflowSession::Entry* WorkflowSession::find_last_timer(const std::string& name) const {
  return find_mapped_entry(timers_, name);
}

const WorkflowSession::Entry* WorkflowSession::find_child_end(TaskId child) const {
  return find_mapped_entry(child_ends_, child);
}

const WorkflowSession::Entry* WorkflowSession::find_unconsumed_signal(const std::string& name) {
  std::deque<Entry>& signals = signals_[name];
  while (!signals.empty() && consumed_signals_.contains(signals.front().seq)) signals.pop_front();
  return signals.empty() ? nullptr : &signals.front();
}

std::string WorkflowSession::make_step_key(const std::string& name) const {
  const std::size_t discard_count = discarded_steps_.count(name);
  const std::string prefix = fmt::format("{}/{}{}/", format_id(attempt_->key.first), generation_,
                                         discard_count ? fmt::format(".{}", discard_count) : std::string());
  return prefix + (prefix.size() + name.size() <= limits::key_bytes_max ? name : to_hex(sha256(name)));
}

void WorkflowSession::register_step(const std::string& name) {
  if (!current_cause_.empty() && !find_result(name)) causes_[name] = current_cause_;
}

const WorkflowSession::Entry& WorkflowSession::add_checkpoint(Entry checkpoint) {
  if (auto cause = causes_.extract(checkpoint.name)) checkpoint.cause = std::move(cause.mapped());
  // A report stays well below the limits on its checkpoints and its size.
  if (unsent_.size() == limits::report_checkpoints_max / 2 || unsent_bytes_ > limits::body_bytes_max / 4)
    flush_checkpoints();
  unsent_bytes_ += checkpoint.value.size();
  unsent_.push_back(std::make_unique<Entry>(checkpoint));
  return index_checkpoint(std::move(checkpoint));
}

const WorkflowSession::Entry& WorkflowSession::index_checkpoint(Entry checkpoint) {
  has_interrupted_step_ |= checkpoint.status == schema::StepStatus::interrupted;
  if (checkpoint.signal) consumed_signals_.insert(checkpoint.signal);
  const std::string name = checkpoint.name;
  if (!checkpoint.wait) return results_.try_emplace(name, std::move(checkpoint)).first->second;
  Entry& timer = timers_[name];
  if (checkpoint.wait > timer.wait) timer = std::move(checkpoint);
  return timer;
}

void WorkflowSession::flush_checkpoints() {
  if (attempt_->abandoned) throw AttemptEnded{};
  if (!unsent_.empty()) send_report(schema::ReportStatus::progress);
}

bool WorkflowSession::try_suspend(Timestamp until, std::vector<std::string> signals) {
  return send_report(schema::ReportStatus::suspend, until, std::move(signals));
}

TaskId WorkflowSession::submit_task(const std::string& batch) {
  return retry_while_unavailable([&] { return channel_.submit_task(batch); });
}

/// Returns whether the task is suspended. Otherwise it has read every page of new entries.
bool WorkflowSession::send_report(schema::ReportStatus status, Timestamp until,
                                  std::vector<std::string> signals) {
  schema::ReportT report = make_attempt_report(attempt_->key, status);
  for (;; report.status = schema::ReportStatus::progress) {
    report.workflow = std::make_unique<schema::WorkflowReportT>();
    report.workflow->checkpoints = std::exchange(unsent_, {});
    unsent_bytes_ = 0;
    report.workflow->cursor = cursor_;
    report.workflow->until = std::exchange(until, 0);
    report.workflow->signals = std::exchange(signals, {});
    schema::ReportResultT result;
    try {
      result = retry_while_unavailable([&] { return channel_.send_report(report); });
    } catch (const Error& error) {
      result.detail = error.what();
    }
    if (result.code == "stale_attempt") throw AttemptEnded{};
    if (!result.ok) throw PermanentFailure(result.detail);
    if (result.is_suspended) return true;
    apply_page(*result.workflow);
    if (!result.workflow->has_more) return false;
  }
}

void WorkflowSession::apply_page(schema::WorkflowPageT& page) {
  for (const auto& entry : page.entries) {
    if (entry->seq <= cursor_) continue;
    switch (entry->type) {
      case schema::EntryType::checkpoint:
        index_checkpoint(std::move(*entry));
        break;
      case schema::EntryType::signal:
        signals_[entry->name].push_back(*entry);
        break;
      case schema::EntryType::child:
        child_ends_.try_emplace(entry->task, *entry);
        break;
      case schema::EntryType::interrupt:
        is_interrupted_ = true;
        break;
      case schema::EntryType::discarded:
        discarded_steps_.insert(entry->name);
        break;
    }
  }
  cursor_ = page.cursor;
  server_time_ = page.now;
  received_at_ = system_clock().steady();
}

}  // namespace waybill
