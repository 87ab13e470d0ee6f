// The workers that have recently claimed from each service.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "events/support/time.hpp"

namespace waybill {

/// Times are on the steady clock.
class RecentWorkers {
 public:
  static constexpr Millis retention_ms = 60'000;

  void add_claim(std::string_view domain, std::string_view service, std::string_view worker, Millis now) {
    if (const auto found = claim_times_.find(KeyView{domain, service, worker}); found != claim_times_.end()) {
      found->second = now;
      return;
    }
    if (now >= next_expiry_check_) {
      std::erase_if(claim_times_, [&](const auto& entry) { return !is_recent(entry.second, now); });
      next_expiry_check_ = now + retention_ms;
    }
    if (claim_times_.size() < entries_max ||
        (claim_times_.size() < 2 * entries_max && !has_worker(domain, service, now)))
      claim_times_.emplace(Key{domain, service, worker}, now);
  }

  bool has_worker(std::string_view domain, std::string_view service, Millis now) const {
    for (auto entry = claim_times_.lower_bound(KeyView{domain, service, {}});
         entry != claim_times_.end() && std::get<0>(entry->first) == domain &&
         std::get<1>(entry->first) == service;
         ++entry) {
      if (is_recent(entry->second, now)) return true;
    }
    return false;
  }

  /// Calls `visit` with a domain, a service and a worker.
  template <class Visit>
  void for_each_worker(Millis now, const Visit& visit) const {
    for (const auto& [key, claimed_at] : claim_times_) {
      if (is_recent(claimed_at, now)) std::apply(visit, key);
    }
  }

 private:
  /// Domain, service and worker.
  using Key = std::tuple<std::string, std::string, std::string>;
  using KeyView = std::tuple<std::string_view, std::string_view, std::string_view>;

  /// Workers choose their names, so the entries need a bound. Beyond it, only a service's first worker is
  /// added.
  static constexpr std::size_t entries_max = 10'000;

  static bool is_recent(Millis claimed_at, Millis now) { return now - claimed_at < retention_ms; }

  std::map<Key, Millis, std::less<>> claim_times_;
  Millis next_expiry_check_ = 0;
};

}  // namespace waybill
