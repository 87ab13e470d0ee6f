// The interface shared by Client and EmbeddedEngine: submitting, querying and stopping tasks.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waybill {

/// A rejected request, with the HTTP API's status and error code. Without a response they are 0 and
/// `unreachable`.
class Error : public std::runtime_error {
 public:
  Error(int http_status, std::string stable_code, const std::string& detail)
      : std::runtime_error(detail), status(http_status), code(std::move(stable_code)) {}

  int status;
  std::string code;
};

struct RetryPolicy {
  /// Attempts after the first.
  int limit = 5;
  std::chrono::milliseconds wait{300};
  double factor = 1;
};

struct Job {
  std::string service = {};
  /// JSON text, which the handler receives byte for byte. Empty for no input.
  std::string input = {};
  /// If unset, the service's default applies.
  std::optional<RetryPolicy> retry = {};
  std::chrono::milliseconds delay{};
  /// The timeout of each attempt. If zero, the service's default applies.
  std::chrono::milliseconds timeout{};
  int priority = 0;
  std::string idempotency_key = {};
  std::string mediation_key = {};
  std::string parent = {};
  std::vector<std::string> after = {};
  std::map<std::string, std::string> attributes = {};
  /// Any other fields of the HTTP API, as a JSON object: `{"on_abort":"retry"}`.
  std::string other_fields = {};
  /// W3C trace context. If `traceparent` is empty, the job has that of its parent.
  std::string traceparent = {};
  std::string tracestate = {};
  /// A service's jobs with different keys are dispatched round-robin.
  std::string fairness_key = {};
};

struct TaskInfo {
  std::string id;
  /// For example DONE and COMPLETED.
  std::string status, run_state;
  std::int64_t retries = 0;
  /// JSON text. Empty if there is no output.
  std::string output;
  /// The message of the last attempt.
  std::string message;
  std::string resubmitted_as;
  /// The complete task, as the HTTP API returns it.
  std::string json;
  /// The RFC 3339 time at which its data was erased. Empty if it is not erased.
  std::string erased_at = {};
  /// Why it waits, as text. Empty if it runs or has ended.
  std::string wait_reason = {};
  /// Of an X12 or EDIFACT document, such as ACCEPTED. Empty if it is not tracked.
  std::string acknowledgement_status = {};

  bool ended() const {
    return status == "DONE" || status == "FAILED" || status == "STOPPED" || status == "ABORTED";
  }
};

struct EventInfo {
  /// The event type (such as Attempted), the resulting status, and the RFC 3339 time.
  std::string type, status, at;
  std::string json;
};

struct AttemptInfo {
  /// The type of the event that ended it, such as Failed. Empty while it is in progress.
  std::string outcome;
  std::string message;
  /// JSON text. Empty if there is no output.
  std::string output;
  /// The complete attempt, with a delivery's URL and headers, as the HTTP API returns it.
  std::string json;
};

struct CheckpointInfo {
  /// `status` is done, failed or interrupted for a step's result, and waiting for its timer.
  std::string name, status;
  /// JSON text. Empty if there is no value.
  std::string value;
  std::string json;
};

struct ErasureInfo {
  /// Includes an agent's steps, and excludes tasks that were erased earlier.
  std::int64_t erased_count = 0;
  /// `erased`, or `pending` while a copy of the data remains. Empty for a dry run.
  std::string state;
  /// On Kafka, the RFC 3339 time by which a `pending` erasure is complete.
  std::string due_by;
};

/// Thread-safe, and usable from a handler. Each call blocks, and throws Error if the request is rejected.
class Tasks {
 public:
  virtual ~Tasks() = default;

  /// Returns the task's id once it is durable.
  std::string submit(const Job& job) { return submit_all({&job, 1}).front(); }
  /// Submits up to 10,000 jobs. All are validated before any is stored.
  virtual std::vector<std::string> submit_all(std::span<const Job> jobs) = 0;

  TaskInfo get(const std::string& id);
  /// Returns the task when it ends, or its current state after `timeout`. Follows resubmissions.
  TaskInfo wait(std::string id, std::optional<std::chrono::milliseconds> timeout = std::nullopt);
  std::vector<EventInfo> history(const std::string& id);
  std::vector<AttemptInfo> attempts(const std::string& id);
  std::string log(const std::string& id) { return read_task_resource(id, "/log"); }

  std::vector<CheckpointInfo> checkpoints(const std::string& id);
  /// `payload` is JSON text, or empty. A repeat with the same `idempotency_key` counts once.
  void send_signal(const std::string& id, std::string_view name, std::string_view payload = {},
                   std::string_view idempotency_key = {});

  /// `force` stops a waiting workflow without its compensation.
  TaskInfo interrupt(const std::string& id, bool force = false);
  TaskInfo resubmit(const std::string& id);
  /// `force` is required to restart a task that is DONE. A workflow repeats `from_step` and all later steps.
  TaskInfo restart(const std::string& id, bool force = false, std::string_view from_step = {});
  /// Ends the task's retry wait now. Throws Error (`no_retry_wait`) if it has none.
  TaskInfo retry(const std::string& id);
  /// Irreversibly erases the data of a task. Throws Error (`not_final`) if the task has not ended.
  ErasureInfo erase(const std::string& id, bool dry_run = false);

 private:
  /// Both return the HTTP API's response body for /v1/tasks/ID followed by `part` or `action`.
  virtual std::string read_task_resource(const std::string& id, std::string_view part) = 0;
  virtual std::string perform_task_action(const std::string& id, std::string_view action, bool force,
                                          std::string_view from_step) = 0;
  /// `body` is that of /v1/tasks/ID/signals.
  virtual void perform_signal(const std::string& id, const std::string& body) = 0;
  /// Returns the HTTP API's response body for /v1/tasks/erase with the filter `id`.
  virtual std::string perform_erasure(const std::string& id, bool dry_run) = 0;
};

}  // namespace waybill
