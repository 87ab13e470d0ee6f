// Checks that each reply and each attempt follows the commit that records it, and agrees with replay.
#pragma once

#include "actors/requests.hpp"
#include "tests/simulation/journal_audit.hpp"

namespace waybill::simulation {

class EffectAudit {
 public:
  /// Each shard's head and the time when a request was sent. The reply must not show older state.
  struct SendPoint {
    CommitNumber get_head(TaskId task) const { return heads.at(get_task_shard(task)); }

    std::vector<CommitNumber> heads;
    Millis steady = 0;
  };

  EffectAudit(World& world, History& history, JournalAudit& journal)
      : world_(world), history_(history), journal_(journal) {}

  SendPoint get_send_point() const;
  void check_reply(const Request& request, const SendPoint& sent, const Reply& reply);
  /// Called when a node's local executor receives `attempt`.
  void check_start(const schema::AttemptT& attempt);
  /// Called when the node reports ready. `initial_heads` is each shard's head when the node started.
  void check_ready(const NodeSettings& node, const std::vector<CommitNumber>& initial_heads);

 private:
  AttemptRecord* check_attempt(const schema::AttemptT& attempt);
  void check_submitted(const schema::SubmissionT& submission, TaskId id);
  void check_received(const schema::SubmissionT& document, TaskId id);
  void check_result(const schema::ReportT& report, const SendPoint& sent,
                    const schema::ReportResultT& result);
  void check_task_detail(schema::TaskDetailT detail, const SendPoint& sent);

  World& world_;
  History& history_;
  JournalAudit& journal_;
};

}  // namespace waybill::simulation
