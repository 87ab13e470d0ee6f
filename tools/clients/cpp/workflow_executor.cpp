#include "tools/clients/cpp/workflow_executor.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <semaphore>
#include <thread>

#include "tools/clients/cpp/workflow_operations.hpp"

namespace waybill {
namespace {

/// A replay after each wait would make a long workflow quadratic, so the stacks of a few long ones are kept
/// while they are suspended.
constexpr std::size_t kept_run_results_min = 64, kept_runs_max = 16;

/// One call of the workflow's function, which may span attempts. Its thread runs only during `run_attempt`
/// and the destructor.
class WorkflowRun {
 public:
  WorkflowRun(const Workflow& workflow, const WorkflowChannel& channel, const ClaimedAttempt& attempt)
      : task(attempt.key.first), number(attempt.history->run), session_(channel) {
    operations_.task = attempt.task;
    operations_.input = attempt.input;
    thread_ = std::jthread([this, &workflow] { call_function(workflow); });
  }

  ~WorkflowRun() {
    attempt_ = nullptr;
    if (!has_returned_) resumed_.release();
  }

  /// Behaves as a Handler.
  std::string run_attempt(ClaimedAttempt& attempt) {
    attempt_ = &attempt;
    resumed_.release();
    yielded_.acquire();
    attempt.is_suspended = !has_returned_;
    try {
      if (error_) std::rethrow_exception(error_);
    } catch (const AttemptEnded&) {
      attempt.abandoned = true;
      throw Interrupted{};
    } catch (const StepFailed& failure) {
      attempt.failed_step = failure.step;
      throw;
    }
    return std::move(output_);
  }

  bool is_worth_keeping() const {
    return !has_returned_ && session_.get_result_count() >= kept_run_results_min;
  }

  const TaskId task;
  /// The task's number of restarts.
  const std::uint32_t number;

 private:
  void wait_for_attempt() {
    resumed_.acquire();
    if (!attempt_) throw AttemptEnded{};
    session_.begin_attempt(*attempt_);
  }

  void call_function(const Workflow& workflow) {
    try {
      wait_for_attempt();
      try {
        output_ = workflow.function(operations_);
      } catch (...) {
        error_ = std::current_exception();
      }
      if (operations_.get_fatal_error()) std::rethrow_exception(operations_.get_fatal_error());
      session_.flush_checkpoints();
    } catch (...) {
      error_ = std::current_exception();
    }
    has_returned_ = true;
    yielded_.release();
  }

  WorkflowSession session_;
  WorkflowOperations operations_{session_, [this] {
                                   yielded_.release();
                                   wait_for_attempt();
                                 }};
  std::binary_semaphore resumed_{0}, yielded_{0};
  /// Null once the run is to be unwound.
  ClaimedAttempt* attempt_ = nullptr;
  bool has_returned_ = false;
  std::string output_;
  std::exception_ptr error_;
  /// Declared last, so that it is joined before the other members are destroyed.
  std::jthread thread_;
};

class WorkflowHandler {
 public:
  WorkflowHandler(Workflow workflow, WorkflowChannel channel)
      : workflow_(std::move(workflow)), channel_(std::move(channel)) {}

  std::string run_attempt(ClaimedAttempt& attempt) {
    Runs runs = take_kept_run(attempt.key.first);
    if (runs.empty() || runs.front().number != attempt.history->run)
      runs.emplace_front(workflow_, channel_, attempt);
    std::string output = runs.front().run_attempt(attempt);
    if (!runs.front().is_worth_keeping()) return output;
    // An evicted run moves to `runs`, so that it is unwound outside the lock.
    const std::lock_guard lock(mutex_);
    kept_runs_.splice(kept_runs_.begin(), runs, runs.begin());
    if (kept_runs_.size() > kept_runs_max) runs.splice(runs.end(), kept_runs_, std::prev(kept_runs_.end()));
    return output;
  }

 private:
  using Runs = std::list<WorkflowRun>;

  /// Returns a list of at most one.
  Runs take_kept_run(TaskId task) {
    Runs taken;
    const std::lock_guard lock(mutex_);
    if (const auto found = std::ranges::find(kept_runs_, task, &WorkflowRun::task); found != kept_runs_.end())
      taken.splice(taken.end(), kept_runs_, found);
    return taken;
  }

  const Workflow workflow_;
  const WorkflowChannel channel_;
  std::mutex mutex_;
  /// Most recently suspended first.
  Runs kept_runs_;
};

}  // namespace

std::unique_ptr<Executor> make_workflow_executor(Workflow workflow, unsigned concurrency,
                                                 WorkflowChannel channel) {
  if (!workflow.function) throw std::invalid_argument("the workflow's function is empty");
  const auto handler = std::make_shared<WorkflowHandler>(std::move(workflow), std::move(channel));
  return make_handler_executor(
      [handler](Attempt& attempt) { return handler->run_attempt(static_cast<ClaimedAttempt&>(attempt)); },
      concurrency, /*runs_workflows=*/true);
}

}  // namespace waybill
