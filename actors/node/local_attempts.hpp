// The worker protocol for a node's local executors: renews their leases, resends their reports until they are
// acknowledged, and cancels attempts that have lost their lease.
#pragma once

#include <map>

#include <absl/container/btree_map.h>

#include "actors/node/node.hpp"
#include "actors/shard/state/shard_context.hpp"

namespace waybill {

/// The problem code for a node's reports to a shard that is unloaded but cannot move to another node. No
/// lease expires meanwhile, since each restarts when the shard is loaded.
inline constexpr std::string_view leases_paused_code = "leases_paused";

/// Each loop has one. Only `post_reports` is thread-safe.
class LocalAttempts {
 public:
  /// `is_shard_local` returns whether a shard is loaded on `loop`. `on_attempt_ended` is called for each
  /// attempt that an executor finishes.
  LocalAttempts(Node& node, const NodeContext& context, Loop& loop,
                std::function<bool(ShardId)> is_shard_local, std::function<void(Executor&)> on_attempt_ended);

  /// Receives an executor's reports.
  void post_reports(std::vector<schema::ReportT> reports);
  /// Holds `shard_pin` until the attempts end. A delivery needs one, because it reads its document as it
  /// sends it.
  void start(Executor& executor, std::vector<Assignment> assignments,
             const std::shared_ptr<void>& shard_pin = nullptr);
  void stop(const StopRequest& request);
  void abandon_all();
  /// Whether nothing runs and every report has been acknowledged.
  bool is_idle() const;

 private:
  struct Running {
    Executor* executor = nullptr;
    /// The latest time, on the steady clock, at which the lease is known to have been renewed.
    Millis renewed_at = 0;
    std::shared_ptr<void> shard_pin;
  };
  struct Outbox {
    std::vector<schema::ReportT> reports;
    std::size_t requests_in_flight = 0;
  };

  void handle_reports(std::vector<schema::ReportT> reports);
  void send_reports(ShardId shard);
  void handle_reply(ShardId shard, std::vector<schema::ReportT> reports, Millis sent_at, const Reply& reply);
  void renew_leases();
  void schedule_renewal();

  Node& node_;
  const NodeContext& context_;
  Loop& loop_;
  std::function<bool(ShardId)> is_shard_local_;
  std::function<void(Executor&)> on_attempt_ended_;
  /// By task and token: a cancelled attempt may still be ending when the next begins.
  absl::btree_map<std::pair<TaskId, std::uint64_t>, Running> running_;
  std::map<ShardId, Outbox> outboxes_;
  std::unique_ptr<Timer> timer_;
  bool is_renewal_scheduled_ = false;
};

}  // namespace waybill
