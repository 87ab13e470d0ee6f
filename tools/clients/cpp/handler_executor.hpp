// An Executor that runs each attempt as a call to a Handler, on a thread pool.
#pragma once

#include <atomic>

#include "actors/executors/attempt_report.hpp"
#include "actors/executors/executor.hpp"
#include "waybill/handler.hpp"

namespace waybill {

/// What the executor passes to its Handler, with the members that a workflow needs.
class ClaimedAttempt : public Attempt {
 public:
  AttemptKey key;
  /// Null unless the executor runs workflows.
  std::unique_ptr<schema::WorkflowPageT> history;
  std::atomic<bool> abandoned = false;
  /// The handler sets these two for its final report.
  bool is_suspended = false;
  std::string failed_step;

 protected:
  ~ClaimedAttempt() = default;
};

/// Assignments beyond `concurrency` are queued. Threads cannot be killed, so a stopped attempt, and the
/// destructor, last until the handler returns. Thread-safe.
std::unique_ptr<Executor> make_handler_executor(Handler handler, unsigned concurrency,
                                                bool runs_workflows = false);

}  // namespace waybill
