// Builds a workflow's steps, waits and calls from checkpoints and suspensions.
#pragma once

#include "events/support/json/writer.hpp"
#include "tools/clients/cpp/workflow_session.hpp"
#include "waybill/workflow.hpp"

namespace waybill {

class WorkflowOperations final : public WorkflowContext {
 public:
  /// `wait_for_attempt` follows each suspension. It returns once the session has the task's next attempt, or
  /// throws AttemptEnded.
  WorkflowOperations(WorkflowSession& session, std::function<void()> wait_for_attempt)
      : session_(session), wait_for_attempt_(std::move(wait_for_attempt)) {}

  std::string run_step(std::string_view name, const StepFunction& function,
                       const RetryPolicy& retry) override;
  Operation start_timer(std::string_view name, Duration duration) override;
  Operation start_signal_wait(std::string_view name, std::optional<Duration> timeout) override;
  Operation start_task(std::string_view name, Job job) override;
  Operation start_delivery(std::string_view name, std::string_view partner, std::string_view content,
                           std::string_view content_type) override;
  std::string get_result(Operation operation) override;
  std::size_t wait_for_first(std::string_view name, std::span<const Operation> operations) override;

  /// What ended the attempt early, or null. Every later operation throws it again, in case the workflow has
  /// caught it.
  std::exception_ptr get_fatal_error() const { return fatal_error_; }

 private:
  using Entry = WorkflowSession::Entry;
  struct Wait {
    std::string name;
    schema::StepKind kind;
    /// 0 if it has no deadline.
    Timestamp until = 0;
    std::string signal = {};
    /// A call's request, until it is submitted.
    std::string batch = {};
    TaskId child = 0;
  };

  template <class Work>
  auto guard_operation(const Work& work);
  std::string make_unique_name(std::string_view name);
  Operation start_wait(std::string_view name, schema::StepKind kind, std::optional<Duration> duration);
  Operation start_call(std::string_view name, schema::StepKind kind, Job job,
                       const std::function<void(JsonWriter&)>& write_members);
  void submit_child(Wait& wait);
  void try_step(const std::string& name, const StepFunction& function, const RetryPolicy& retry,
                std::uint32_t try_number);
  /// The result that `wait` would have now. Its `at` is when that became so.
  std::optional<Entry> find_outcome(const Wait& wait);
  /// Stores the result of the first to end, and returns its index. Nothing if an interrupt comes first, or
  /// the step `name` has a result.
  std::optional<std::size_t> wait_for_any(const std::string& name, std::span<const Operation> operations);
  void suspend(Timestamp until, std::vector<std::string> signals);
  std::string unwrap_result(const Entry& result);

  WorkflowSession& session_;
  const std::function<void()> wait_for_attempt_;
  std::unordered_map<std::string, std::size_t> name_counts_;
  std::deque<Wait> waits_;
  bool is_in_operation_ = false, is_compensating_ = false;
  std::exception_ptr fatal_error_;
};

}  // namespace waybill
