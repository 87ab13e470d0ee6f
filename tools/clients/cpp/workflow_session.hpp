// A worker's copy of one workflow's history, and the reports that keep it in step with the server.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "tools/clients/cpp/handler_executor.hpp"

namespace waybill {

/// How a workflow reaches its server or embedded engine. Both block, throw Error, and are thread-safe.
struct WorkflowChannel {
  std::function<schema::ReportResultT(const schema::ReportT&)> send_report;
  /// Takes a batch of one task, and returns its id.
  std::function<TaskId(const std::string& batch)> submit_task;
};

/// Unwinds a workflow whose attempt has ended.
struct AttemptEnded {};

/// The methods that reach the server throw AttemptEnded, or PermanentFailure if it rejects the checkpoints.
class WorkflowSession {
 public:
  using Entry = schema::WorkflowEntryT;

  explicit WorkflowSession(const WorkflowChannel& channel) : channel_(channel) {}

  /// Reads the entries that it lacks. `attempt` is used until the next call, or until a suspension.
  void begin_attempt(ClaimedAttempt& attempt);

  /// These four return null if there is none.
  const Entry* find_result(const std::string& name) const;
  const Entry* find_last_timer(const std::string& name) const;
  const Entry* find_unconsumed_signal(const std::string& name);
  const Entry* find_child_end(TaskId child) const;
  /// The task is interrupted, and no operation has thrown Interrupted for that.
  bool has_pending_interrupt() const { return is_interrupted_ && !has_interrupted_step_; }
  std::size_t get_result_count() const { return results_.size(); }
  std::string make_step_key(const std::string& name) const;
  /// Each step that is registered afterwards has the step `name` as the `cause` in its checkpoints.
  void set_cause(const std::string& name) { current_cause_ = name; }
  void register_step(const std::string& name);

  /// The server's time at its last reply. This has every earlier signal.
  Timestamp get_confirmed_time() const { return server_time_; }
  Timestamp estimate_server_time() const { return server_time_ + system_clock().steady() - received_at_; }

  /// The checkpoint is sent with the next report.
  const Entry& add_checkpoint(Entry checkpoint);
  void flush_checkpoints();
  /// Returns false if the attempt continues, because the wait is over or there are new entries.
  bool try_suspend(Timestamp until, std::vector<std::string> signals);
  /// Throws Error if the server rejects the task.
  TaskId submit_task(const std::string& batch);

 private:
  template <class Request>
  auto retry_while_unavailable(const Request& request);
  bool send_report(schema::ReportStatus status, Timestamp until = 0, std::vector<std::string> signals = {});
  void apply_page(schema::WorkflowPageT& page);
  const Entry& index_checkpoint(Entry checkpoint);

  const WorkflowChannel& channel_;
  ClaimedAttempt* attempt_ = nullptr;
  std::uint32_t cursor_ = 0, generation_ = 0;
  Timestamp server_time_ = 0;
  /// On the steady clock.
  Millis received_at_ = 0;

  std::unordered_map<std::string, Entry> results_, timers_;
  std::map<std::string, std::deque<Entry>> signals_;
  std::set<std::uint32_t> consumed_signals_;
  std::map<TaskId, Entry> child_ends_;
  std::string current_cause_;
  /// By step name.
  std::unordered_map<std::string, std::string> causes_;
  /// Has a step's name once for each `discarded` entry.
  std::unordered_multiset<std::string> discarded_steps_;
  bool is_interrupted_ = false, has_interrupted_step_ = false;
  std::vector<std::unique_ptr<Entry>> unsent_;
  std::size_t unsent_bytes_ = 0;
};

}  // namespace waybill
