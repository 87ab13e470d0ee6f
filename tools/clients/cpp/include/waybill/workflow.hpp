// A function whose steps are stored, so that it continues after a wait or a crash without repeating them.
#pragma once

#include <span>

#include "waybill/handler.hpp"
#include "waybill/tasks.hpp"

namespace waybill {

/// The stored failure of a step. If the workflow does not catch it, the task is FAILED, and a restart
/// continues from that step.
class StepFailed : public PermanentFailure {
 public:
  StepFailed(std::string step_name, const std::string& message)
      : PermanentFailure(message), step(std::move(step_name)) {}

  std::string step;
};

/// No signal arrived before the timeout.
class TimeoutError : public StepFailed {
  using StepFailed::StepFailed;
};

/// A child or a delivery was rejected, or did not end DONE.
class TaskFailed : public StepFailed {
  using StepFailed::StepFailed;
};

/// Its operations return JSON text, which is empty if there is no value. They throw StepFailed, or
/// Interrupted once after the task is interrupted; later operations are its compensation. A wait unwinds the
/// workflow's stack with a private exception, so rethrow in `catch (...)`, and call no operation from a
/// destructor. Only the workflow's own thread may use it. A repeated name gets the suffix `#2`, `#3` and so
/// on.
class WorkflowContext {
 public:
  using Duration = std::chrono::milliseconds;
  /// Its parameter is a key for other systems, which is the same in every attempt of the step. It returns a
  /// value as a Handler does.
  using StepFunction = std::function<std::string(const std::string& key)>;
  /// A wait that has begun.
  enum class Operation : std::size_t {};

  std::string task;
  /// JSON text; `null` if the task has none.
  std::string input;

  /// Returns the stored result if there is one. Otherwise calls `function`, and retries it after any
  /// std::exception but PermanentFailure.
  virtual std::string run_step(std::string_view name, const StepFunction& function,
                               const RetryPolicy& retry = {}) = 0;

  void sleep(std::string_view name, Duration duration) { get_result(start_timer(name, duration)); }
  /// Returns the signal's payload.
  std::string wait_for_signal(std::string_view name, std::optional<Duration> timeout = std::nullopt) {
    return get_result(start_signal_wait(name, timeout));
  }
  /// Returns the child's output. It sets the job's `parent` and `idempotency_key`.
  std::string call_task(std::string_view name, Job job) {
    return get_result(start_task(name, std::move(job)));
  }
  std::string deliver_document(std::string_view name, std::string_view partner, std::string_view content,
                               std::string_view content_type = "application/octet-stream") {
    return get_result(start_delivery(name, partner, content, content_type));
  }

  /// These return at once, so that several operations can proceed side by side.
  virtual Operation start_timer(std::string_view name, Duration duration) = 0;
  virtual Operation start_signal_wait(std::string_view name,
                                      std::optional<Duration> timeout = std::nullopt) = 0;
  virtual Operation start_task(std::string_view name, Job job) = 0;
  virtual Operation start_delivery(std::string_view name, std::string_view partner, std::string_view content,
                                   std::string_view content_type = "application/octet-stream") = 0;

  /// Waits until `operation` has ended.
  virtual std::string get_result(Operation operation) = 0;
  /// Returns the index of the operation that ends first. The others consume no signal unless they are
  /// awaited.
  virtual std::size_t wait_for_first(std::string_view name, std::span<const Operation> operations) = 0;

 protected:
  ~WorkflowContext() = default;
};

/// `function` runs from its start in each attempt, so all its effects belong in steps. It returns the task's
/// output as a Handler does, and may be called concurrently.
struct Workflow {
  explicit Workflow(std::function<std::string(WorkflowContext&)> body) : function(std::move(body)) {}

  std::function<std::string(WorkflowContext&)> function;
};

}  // namespace waybill
