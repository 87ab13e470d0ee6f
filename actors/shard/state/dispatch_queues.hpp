// A dispatch queue holds the tasks of one service or one partner in one domain, with the limits on starting
// them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "actors/shard/state/rate_window.hpp"
#include "actors/shard/state/ready_queue.hpp"
#include "actors/shard/state/shard_context.hpp"
#include "events/calendar/calendar.hpp"
#include "events/partner/as2_settings.hpp"
#include "events/partner/breaker.hpp"
#include "events/state_store/state_store.hpp"

namespace waybill {

/// A task's `order`, and its id.
using Rank = std::pair<std::uint64_t, TaskId>;

/// What a partner's dispatch queue has beyond a service's.
struct PartnerState {
  Entity entity;
  /// Shared with the executor, and replaced when it changes.
  std::shared_ptr<const schema::PartnerT> settings;
  /// The journal's end when its url last changed.
  Position url_changed_at = 0;
  std::optional<Calendar> window;
  /// The window is known to be open from the first time until before the second.
  std::pair<Timestamp, Timestamp> open_interval;

  absl::btree_set<Rank> unfinished_tasks;
  /// The ready tasks to mark RATE-REGULATED if the rate limit delays them.
  absl::btree_set<TaskId> unregulated_tasks;
  /// The next task to visit while statuses are reconciled, and while its delivery queue is drained.
  std::optional<Rank> reconcile_cursor, drain_cursor;
  /// The outcomes of the drain in progress that the delivery queue has yet to record.
  std::uint64_t drain_succeeded = 0, drain_failed = 0;

  /// See NodeContext::start_poll.
  std::shared_ptr<void> poll;

  BreakerState breaker;
  /// The task that the breaker's last probe used.
  ReadyPosition last_probe;
  /// Not stored, so the alert is repeated when the shard is loaded.
  CertificateAlert certificate_alert;

  const EntityState& state() const { return *entity.runtime_state; }
  /// 0 if it has no unfinished task.
  TaskId get_first_task() const { return unfinished_tasks.empty() ? 0 : unfinished_tasks.begin()->second; }
};

/// The settings of a service that is stored or configured.
struct ServiceState {
  /// Of a partitioned service, with this shard's share of each limit.
  ServicePolicy policy;
  /// Null unless the service is stored.
  std::shared_ptr<const Entity> entity;
  bool has_command = false;
};

struct DispatchQueue {
  /// Rises with each queue, so that sets of queues have the same order on every run.
  std::uint64_t serial = 0;
  QueueKey key;
  /// At most one of these is set. Neither is for a service with no settings, or a deleted partner.
  std::unique_ptr<const ServiceState> service;
  std::unique_ptr<PartnerState> partner;

  ReadyQueue ready;
  RateWindow starts;
  std::size_t unfinished_count = 0;
  std::uint32_t running_count = 0;
  /// For round-robin among the queues of a claim: a lower number goes first.
  std::uint64_t last_served = 0;
  /// The last two distinct workers to claim, newest first, each with its time on the steady clock.
  std::pair<std::string, Millis> recent_workers[2];
  bool is_dirty = false;
  Timestamp wakeup_time = 0;

  /// Null if it is not held.
  const EntityState* find_hold() const {
    const Entity* entity = partner ? &partner->entity : service ? service->entity.get() : nullptr;
    return entity && entity->runtime_state->held ? entity->runtime_state.get() : nullptr;
  }
  bool is_held() const { return find_hold() != nullptr; }
  /// Whether a task with this status is waiting, and needs another to match the hold and the delivery queue.
  bool is_status_outdated(Status status) const;
  bool is_ordered() const { return partner && partner->settings->ordered; }
  /// Empty if it has none.
  std::string_view get_delivery_queue() const {
    return partner ? partner->settings->queue : std::string_view{};
  }
  /// Null if it has no limit.
  const schema::RateT* get_rate() const;
  /// 0 if it has no limit.
  std::uint32_t get_concurrency() const;
  bool is_at_concurrency_limit() const { return get_concurrency() && running_count >= get_concurrency(); }
};

class DispatchQueues {
 public:
  explicit DispatchQueues(const ShardContext& context) : context_(context) {}

  /// The queue lasts at least until `remove_if_unused`.
  DispatchQueue& get_or_create(std::string_view domain, std::string_view service, std::string_view partner);
  DispatchQueue& get_or_create(const QueueKey& key) {
    return get_or_create(key.domain, key.service, key.partner);
  }
  DispatchQueue* find(std::string_view domain, std::string_view service, std::string_view partner) const;
  /// Null unless the partner exists.
  DispatchQueue* find_partner(std::string_view domain, std::string_view partner) const;
  /// In every domain.
  std::vector<DispatchQueue*> list_for_service(std::string_view service) const;
  /// The queues of every service, in every domain.
  std::vector<DispatchQueue*> list_service_queues() const;
  /// Reads the settings and the hold of the queue's service again.
  void update_service(DispatchQueue& queue);
  void remove_if_unused(DispatchQueue& queue);

  /// `queue` may be able to start a task, so it is visited before the next commit.
  void mark_dirty(DispatchQueue& queue);
  /// The same, no later than `time`.
  void schedule_wakeup(DispatchQueue& queue, Timestamp time);
  /// Returns the queues that are dirty or whose wake-up time has come, and marks them clean.
  std::vector<DispatchQueue*> pop_dirty(Timestamp now);
  bool has_dirty() const { return !dirty_.empty(); }
  std::optional<Timestamp> get_next_wakeup() const;

  /// Whether the limits of `queue` allow a start now. If a pause, the window or the rate limit blocks it,
  /// schedules a wake-up.
  bool can_start(DispatchQueue& queue, Timestamp now);
  bool is_rate_limited(DispatchQueue& queue, Timestamp now);
  bool is_window_open(DispatchQueue& queue, Timestamp now);

  /// Counts an attempt that begins (1) or ends (-1).
  void add_running(DispatchQueue& queue, const TaskState& task, const schema::TaskSpec& spec, int delta);
  std::size_t running_delivery_count() const { return running_delivery_count_; }

 private:
  /// Service, partner and domain, as views into the queue's own key.
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  std::unique_ptr<const ServiceState> make_service_state(const QueueKey& key) const;
  bool is_paused(DispatchQueue& queue, Timestamp now);
  void cancel_wakeup(DispatchQueue& queue);

  const ShardContext& context_;
  std::map<Key, std::unique_ptr<DispatchQueue>> queues_;
  std::uint64_t last_serial_ = 0;
  std::vector<DispatchQueue*> dirty_;
  std::map<std::pair<Timestamp, std::uint64_t>, DispatchQueue*> wakeups_;
  std::size_t running_delivery_count_ = 0;
};

}  // namespace waybill
