// Sends a worker's reports and lease renewals, and enforces attempt timeouts, on its own thread. A request
// that has outcomes also claims attempts for their slots.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <thread>

#include "actors/executors/attempt_report.hpp"
#include "tools/clients/cpp/core/claim_json.hpp"

namespace waybill::client {

class Reporter {
 public:
  Reporter(const ConnectionOptions& connection, const WorkerSettings& settings,
           std::unique_ptr<Executor> executor, const std::atomic<int>& stop_count);
  ~Reporter();

  /// Returns the number of free slots. If there are none, waits briefly first.
  std::size_t wait_for_free_slots();
  void start(std::vector<Assignment> assignments);
  void return_assignments(const std::vector<Assignment>& assignments);
  /// Waits until every attempt has ended and been reported. Throws if reports could not be delivered.
  void finish();

 private:
  bool is_stopping() const { return stop_count_ > 0 || is_finishing_; }
  /// These two need `mutex_`.
  std::size_t count_free_slots() const;
  void prepare_claim(std::span<const schema::ReportT> batch);

  void handle_claim_result(const json::SharedValue& response, bool is_last_try);
  void enqueue_reports(std::vector<schema::ReportT> reports);
  void report_until_finished();
  /// Returns nothing if no request is due. An empty batch repeats `claim_`.
  std::optional<std::vector<schema::ReportT>> pop_next_batch();
  void stop_expired_attempts();
  /// Returns false if the server is unavailable, in which case `reports` must be resent.
  bool send_reports(std::span<const schema::ReportT> reports, bool includes_claim = false);
  void handle_rejected_report(const schema::ReportT& report, const RequestError& request_error);

  const WorkerSettings& settings_;
  const std::atomic<int>& stop_count_;
  ApiClient api_;
  Millis next_renewal_time_ = 0;

  std::mutex mutex_;
  std::condition_variable slot_freed_, reports_waiting_;
  /// The deadline of each attempt that the executor is running.
  std::map<AttemptKey, Millis> attempt_deadlines_;
  std::deque<schema::ReportT> outbox_;
  std::size_t outbox_log_bytes_ = 0;
  /// The slots of ended attempts, which stay reserved until their outcomes leave `outbox_`.
  std::size_t outcome_slot_count_ = 0;
  /// Every request carries it, and its slots stay reserved, until it has a result. Only `thread_` writes it.
  std::unique_ptr<ClaimIdentity> claim_;
  std::atomic<bool> is_finishing_ = false;
  std::string failure_;

  std::unique_ptr<Executor> executor_;
  std::thread thread_;
};

}  // namespace waybill::client
