#include "tools/clients/cpp/workflow_operations.hpp"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include "actors/executors/output_json.hpp"
#include "events/support/hash.hpp"
#include "events/support/json/shared_value.hpp"
#include "events/support/text.hpp"
#include "events/task/retry.hpp"
#include "events/task/state.hpp"
#include "tools/clients/cpp/job_json.hpp"

namespace waybill {
namespace {

using schema::StepKind;
using schema::StepStatus;

schema::WorkflowEntryT make_failed_checkpoint(const std::string& name, StepKind kind, std::string_view type,
                                              std::string_view message) {
  schema::WorkflowEntryT checkpoint{.name = name, .kind = kind, .status = StepStatus::failed};
  JsonWriter(checkpoint.value)
      .begin_object()
      .key("type")
      .string(type)
      .key("message")
      .string(to_valid_utf8(message, limits::message_bytes_max))
      .end_object();
  return checkpoint;
}

schema::WorkflowEntryT make_call_result(const std::string& name, StepKind kind,
                                        const schema::WorkflowEntryT& end) {
  schema::WorkflowEntryT result{.name = name, .value = end.value, .kind = kind};
  if (end.is_value_omitted) {
    result = make_failed_checkpoint(name, kind, "TaskFailed",
                                    fmt::format("the output of task {} is erased, or has over {} bytes",
                                                format_id(end.task), limits::entry_value_bytes_max));
  } else if (end.child_status != Status::DONE) {
    result = make_failed_checkpoint(
        name, kind, "TaskFailed",
        fmt::format("task {} is {}{}{}", format_id(end.task), get_status_name(end.child_status),
                    end.message.empty() ? "" : ": ", end.message));
  }
  result.task = end.task;
  result.at = end.at;
  return result;
}

}  // namespace

/// `work` returns the operation's stored result or its handle, so whatever it throws ends the attempt.
template <class Work>
auto WorkflowOperations::guard_operation(const Work& work) {
  if (fatal_error_) std::rethrow_exception(fatal_error_);
  if (is_in_operation_) throw PermanentFailure("a step's function cannot use the workflow's context");
  is_in_operation_ = true;
  const absl::Cleanup leave = [&] { is_in_operation_ = false; };
  try {
    return work();
  } catch (...) {
    fatal_error_ = std::current_exception();
    throw;
  }
}

std::string WorkflowOperations::make_unique_name(std::string_view name) {
  std::string unique_name(name);
  // A workflow may also use a name such as `a#2` itself.
  for (std::size_t count; (count = ++name_counts_[unique_name]) > 1;)
    unique_name += fmt::format("#{}", count);
  if (name.empty() || unique_name.size() > limits::key_bytes_max || to_valid_utf8(name) != name)
    throw PermanentFailure(
        fmt::format("a step's name must be UTF-8 of 1 to {} bytes", limits::key_bytes_max));
  session_.register_step(unique_name);
  return unique_name;
}

std::string WorkflowOperations::run_step(std::string_view step_name, const StepFunction& function,
                                         const RetryPolicy& retry) {
  return unwrap_result(*guard_operation([&] {
    const std::string name = make_unique_name(step_name);
    while (!session_.find_result(name)) {
      const Entry* timer = session_.find_last_timer(name);
      if (session_.has_pending_interrupt()) {
        session_.add_checkpoint({.name = name, .status = StepStatus::interrupted});
      } else if (timer && timer->until > session_.get_confirmed_time()) {
        suspend(timer->until, {});
      } else {
        session_.flush_checkpoints();
        if (!session_.has_pending_interrupt()) try_step(name, function, retry, timer ? timer->wait + 1 : 1);
      }
    }
    return session_.find_result(name);
  }));
}

void WorkflowOperations::try_step(const std::string& name, const StepFunction& function,
                                  const RetryPolicy& retry, std::uint32_t try_number) {
  const Timestamp started_at = session_.estimate_server_time();
  Entry checkpoint{.name = name};
  try {
    const std::string text = function(session_.make_step_key(name));
    checkpoint.value = text.empty() ? text : to_json_value(text);
    if (checkpoint.value.size() > limits::entry_value_bytes_max)
      throw PermanentFailure(
          fmt::format("the step returned over {} bytes; store them elsewhere, and return a reference",
                      limits::entry_value_bytes_max));
  } catch (const std::exception& error) {
    checkpoint = make_failed_checkpoint(name, StepKind::step, "StepFailed", error.what());
    if (!dynamic_cast<const PermanentFailure*>(&error) && std::cmp_less_equal(try_number, retry.limit)) {
      checkpoint.status = StepStatus::waiting;
      checkpoint.wait = try_number;
      checkpoint.until = add_saturating(
          session_.estimate_server_time(),
          compute_retry_wait({.wait_ms = retry.wait.count(), .factor = retry.factor}, try_number));
    }
  }
  checkpoint.started_at = started_at;
  session_.add_checkpoint(std::move(checkpoint));
}

WorkflowContext::Operation WorkflowOperations::start_timer(std::string_view name, Duration duration) {
  return start_wait(name, StepKind::sleep, duration);
}

WorkflowContext::Operation WorkflowOperations::start_signal_wait(std::string_view name,
                                                                 std::optional<Duration> timeout) {
  return start_wait(name, StepKind::signal, timeout);
}

WorkflowContext::Operation WorkflowOperations::start_wait(std::string_view name, StepKind kind,
                                                          std::optional<Duration> duration) {
  return guard_operation([&] {
    Wait& wait = waits_.emplace_back(make_unique_name(name), kind);
    if (kind == StepKind::signal) wait.signal = name;
    if (const Entry* timer = session_.find_last_timer(wait.name)) {
      wait.until = timer->until;
    } else if (!session_.find_result(wait.name)) {
      if (duration)
        wait.until = add_saturating(session_.estimate_server_time(), std::max<Millis>(0, duration->count()));
      session_.add_checkpoint(
          {.name = wait.name, .kind = kind, .status = StepStatus::waiting, .wait = 1, .until = wait.until});
    }
    return Operation{waits_.size() - 1};
  });
}

WorkflowContext::Operation WorkflowOperations::start_task(std::string_view name, Job job) {
  return start_call(name, StepKind::call, std::move(job), [](JsonWriter&) {});
}

WorkflowContext::Operation WorkflowOperations::start_delivery(std::string_view name, std::string_view partner,
                                                              std::string_view content,
                                                              std::string_view content_type) {
  return start_call(name, StepKind::delivery, {}, [&](JsonWriter& json) {
    json.key("partner")
        .string(partner)
        .key("document")
        .begin_object()
        .key("content_type")
        .string(content_type);
    json.key("content_base64").string(absl::Base64Escape({content.data(), content.size()})).end_object();
  });
}

WorkflowContext::Operation WorkflowOperations::start_call(
    std::string_view name, StepKind kind, Job job, const std::function<void(JsonWriter&)>& write_members) {
  return guard_operation([&] {
    Wait& wait = waits_.emplace_back(make_unique_name(name), kind);
    if (!session_.find_result(wait.name)) {
      job.parent = task;
      // The key is on the task topic, and a step's name may be customer data.
      job.idempotency_key = to_hex(sha256(session_.make_step_key(wait.name)));
      wait.batch = serialize_job_batch({&job, 1}, {}, [&](JsonWriter& json) {
        write_members(json.key("awaited").boolean(true).key("compensates").boolean(is_compensating_));
      });
      submit_child(wait);
    }
    return Operation{waits_.size() - 1};
  });
}

void WorkflowOperations::submit_child(Wait& wait) {
  if (wait.batch.empty()) return;
  session_.flush_checkpoints();
  if (session_.has_pending_interrupt()) return;
  try {
    wait.child = session_.submit_task(std::exchange(wait.batch, {}));
  } catch (const Error& error) {
    session_.add_checkpoint(make_failed_checkpoint(wait.name, wait.kind, "TaskFailed", error.what()));
  }
}

std::optional<WorkflowOperations::Entry> WorkflowOperations::find_outcome(const Wait& wait) {
  if (const Entry* result = session_.find_result(wait.name)) return *result;
  if (const Entry* end = wait.child ? session_.find_child_end(wait.child) : nullptr)
    return make_call_result(wait.name, wait.kind, *end);
  const Entry* signal = wait.signal.empty() ? nullptr : session_.find_unconsumed_signal(wait.signal);
  if (signal && (!wait.until || signal->at < wait.until))
    return Entry{.at = signal->at,
                 .name = wait.name,
                 .value = signal->value,
                 .kind = wait.kind,
                 .signal = signal->seq};
  if (!wait.until || wait.until > session_.get_confirmed_time()) return std::nullopt;
  Entry result = wait.kind == StepKind::sleep
                     ? Entry{.name = wait.name, .kind = wait.kind}
                     : make_failed_checkpoint(wait.name, wait.kind, "TimeoutError",
                                              fmt::format("no signal {} arrived before {}", wait.signal,
                                                          format_time(wait.until)));
  result.at = wait.until;
  return result;
}

std::optional<std::size_t> WorkflowOperations::wait_for_any(const std::string& name,
                                                            std::span<const Operation> operations) {
  // Another worker may store the result of `name` during a suspension.
  while (!session_.find_result(name)) {
    for (const Operation operation : operations) submit_child(waits_.at(std::to_underlying(operation)));
    if (session_.has_pending_interrupt()) return std::nullopt;
    std::optional<Entry> first;
    std::size_t first_index = 0;
    Timestamp until = 0;
    std::vector<std::string> signals;
    for (std::size_t index = 0; index < operations.size(); ++index) {
      const Wait& wait = waits_.at(std::to_underlying(operations[index]));
      if (std::optional<Entry> outcome = find_outcome(wait); outcome && (!first || outcome->at < first->at)) {
        first = std::move(outcome);
        first_index = index;
      }
      if (wait.until && (!until || wait.until < until)) until = wait.until;
      if (!wait.signal.empty()) signals.push_back(wait.signal);
    }
    if (first) {
      if (!session_.find_result(first->name)) session_.add_checkpoint(std::move(*first));
      return first_index;
    }
    suspend(until, std::move(signals));
  }
  return std::nullopt;
}

std::string WorkflowOperations::get_result(Operation operation) {
  return unwrap_result(*guard_operation([&] {
    const Wait& wait = waits_.at(std::to_underlying(operation));
    wait_for_any(wait.name, {&operation, 1});
    if (!session_.find_result(wait.name))
      session_.add_checkpoint({.name = wait.name, .kind = wait.kind, .status = StepStatus::interrupted});
    return session_.find_result(wait.name);
  }));
}

std::size_t WorkflowOperations::wait_for_first(std::string_view step_name,
                                               std::span<const Operation> operations) {
  if (operations.empty()) throw PermanentFailure("wait_for_first needs at least one operation");
  return std::stoul(unwrap_result(*guard_operation([&] {
    const std::string name = make_unique_name(step_name);
    const std::optional<std::size_t> index = wait_for_any(name, operations);
    if (const Entry* result = session_.find_result(name)) return result;
    return &session_.add_checkpoint(index ? Entry{.name = name, .value = std::to_string(*index)}
                                          : Entry{.name = name, .status = StepStatus::interrupted});
  })));
}

void WorkflowOperations::suspend(Timestamp until, std::vector<std::string> signals) {
  if (session_.try_suspend(until, std::move(signals))) wait_for_attempt_();
}

std::string WorkflowOperations::unwrap_result(const Entry& result) {
  if (result.status == StepStatus::done) return result.value;
  session_.set_cause(result.name);
  if (result.status == StepStatus::interrupted) {
    is_compensating_ = true;
    throw Interrupted{};
  }
  const std::string message =
      result.value.empty() ? "" : json::SharedValue(result.value)["message"].get_text();
  if (result.kind == StepKind::signal) throw TimeoutError(result.name, message);
  if (result.kind == StepKind::step) throw StepFailed(result.name, message);
  throw TaskFailed(result.name, message);
}

}  // namespace waybill
