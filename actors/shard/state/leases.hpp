// The leases of the attempts in progress, and their deadlines. Times are on the steady clock.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "events/commit/ids.hpp"

namespace waybill {

inline constexpr Millis never = std::numeric_limits<Millis>::max();

struct Lease {
  std::uint64_t token = 0;
  /// As in Attempted.
  std::uint64_t token_digest = 0;
  std::uint64_t incarnation = 0;
  Millis duration = 0;
  Timestamp counted_until = 0;
  /// The key of the claim that started the attempt, if that claim can be repeated. Otherwise 0.
  std::uint64_t claim = 0;

  Millis started_at = 0;
  /// When its executor last reported to this shard, or got the attempt from it. Unset until then, if the
  /// attempt began before the shard was loaded.
  std::optional<Millis> last_contact_at;
  Millis expires_at = 0;
  Millis times_out_at = never;
  Millis long_running_at = never;

  Millis deadline() const { return std::min({expires_at, times_out_at, long_running_at}); }
};

class LeaseTable {
 public:
  /// Replaces the task's existing lease.
  void put(TaskId task, const Lease& lease) {
    const auto [entry, is_new] = leases_.try_emplace(task);
    const Lease previous = std::exchange(entry->second, lease);
    if (is_new || previous.deadline() != lease.deadline()) {
      if (!is_new) deadlines_.erase({previous.deadline(), task});
      // The newest deadline is usually the latest.
      deadlines_.emplace_hint(deadlines_.end(), lease.deadline(), task);
    }
    if (previous.claim == lease.claim) return;
    if (previous.claim) claims_.erase({previous.claim, task});
    if (lease.claim) claims_.emplace(lease.claim, task);
  }

  void erase(TaskId task) {
    const auto found = leases_.find(task);
    if (found == leases_.end()) return;
    deadlines_.erase({found->second.deadline(), task});
    claims_.erase({found->second.claim, task});
    leases_.erase(found);
  }

  /// A copy, since the table moves its entries.
  std::optional<Lease> find(TaskId task) const {
    const auto found = leases_.find(task);
    return found != leases_.end() ? std::optional(found->second) : std::nullopt;
  }

  void prefetch_lease(TaskId task) const { leases_.prefetch(task); }

  /// Deadline and task, soonest first.
  const absl::btree_set<std::pair<Millis, TaskId>>& deadlines() const { return deadlines_; }

  std::vector<TaskId> list_claimed_by(std::uint64_t claim) const {
    std::vector<TaskId> tasks;
    for (auto pair = claims_.lower_bound({claim, 0}); pair != claims_.end() && pair->first == claim; ++pair) {
      tasks.push_back(pair->second);
    }
    return tasks;
  }

 private:
  absl::flat_hash_map<TaskId, Lease> leases_;
  absl::btree_set<std::pair<Millis, TaskId>> deadlines_;
  absl::btree_set<std::pair<std::uint64_t, TaskId>> claims_;
};

}  // namespace waybill
