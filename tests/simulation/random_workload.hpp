// Generates random submissions and operator requests for one domain.
#pragma once

#include "tests/simulation/client.hpp"

namespace waybill::simulation {

inline constexpr std::string_view claimed_service = "report";
inline constexpr std::string_view workflow_service = "fulfil";
/// The partner that has `acknowledgement` settings.
inline constexpr std::string_view edi_partner = "edi";
inline constexpr std::string_view queue_name = "nightly";

class RandomWorkload {
 public:
  /// Creates the domain's queue and partners.
  RandomWorkload(World& world, History& history, Client& client, std::string domain);

  void send_random_request();
  bool has_workflows() const { return std::ranges::contains(services_, workflow_service); }
  /// Releases holds, drains the queue and deletes schedules, so that every task can finish.
  void unblock_remaining_tasks();
  /// Sends a dry run that returns the shard's live state of `task`, which the audit compares with replay.
  void describe_via_shard(const TaskRecord& task);

 private:
  /// Each seed disables some features and favours others, which finds more bugs than a uniform mix.
  struct Weights {
    double keys, mediation, after, children, agents, delays, timeouts, kinds, breakers;
    int actions, holds, edits, schedules, cleanups;
  };

  TaskId pick_task();
  std::string pick_partner();
  schema::TaskSpecT make_random_spec();
  schema::SubmissionT make_random_submission();
  void submit();
  /// Schedules zero to two 997s for the order, each of which may precede its delivery or miss its deadline.
  void schedule_997s(int order_control_number);
  void receive_orders();
  void receive_document(std::string_view bytes);
  void send_signal();
  void act_on_tasks(schema::Action action);
  void put_partner(const std::string& name);
  void hold_or_drain();
  void change_schedule();

  World& world_;
  History& history_;
  Client& client_;
  std::string domain_;
  Weights weights_;
  std::vector<std::string> services_, partners_;
  /// The last submission that had an idempotency key.
  std::optional<schema::SubmitT> last_keyed_submit_;
  /// The last `after` that was long enough for tasks to share it.
  std::vector<std::string> last_long_after_;
  std::uint64_t submission_count_ = 0;
  bool has_edi_partner_ = false;
  int last_control_number_ = 0;
  std::uint64_t inbound_count_ = 0;
};

}  // namespace waybill::simulation
