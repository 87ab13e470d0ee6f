// The resources that all loops of one server count together.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "tools/server/http/settings.hpp"

namespace waybill::http {

/// The request bodies in memory. Thread-safe.
class BodyBudget {
 public:
  std::size_t total_bytes() const { return total_bytes_; }

  /// The bytes that a body of `account`, which has `own_bytes` so far, competes with. The account's other
  /// large bodies count twice, so that it leaves half of the budget to the other accounts.
  std::size_t get_competing_bytes(const std::string& account, std::size_t own_bytes) const {
    const std::lock_guard lock(mutex_);
    const auto found = large_bytes_.find(account);
    const std::size_t account_bytes = found == large_bytes_.end() ? 0 : found->second;
    return total_bytes_ - own_bytes + account_bytes - count_large_bytes(own_bytes);
  }

  /// Records that one body of `account` has changed its size.
  void resize_body(const std::string& account, std::size_t old_bytes, std::size_t new_bytes) {
    total_bytes_ += new_bytes - old_bytes;
    const std::size_t change = count_large_bytes(new_bytes) - count_large_bytes(old_bytes);
    if (!change) return;
    const std::lock_guard lock(mutex_);
    if (!(large_bytes_[account] += change)) large_bytes_.erase(account);
  }

 private:
  static std::size_t count_large_bytes(std::size_t bytes) { return bytes > small_body_bytes ? bytes : 0; }

  std::atomic<std::size_t> total_bytes_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, std::size_t> large_bytes_;
};

/// Thread-safe.
struct SharedUsage {
  /// The connections with a request in progress.
  std::atomic<std::size_t> busy_count = 0;
  BodyBudget bodies;
  std::atomic<std::size_t> reply_bytes = 0;
  /// The number of responses, by status.
  std::array<std::atomic<std::uint64_t>, 600> reply_counts{};
};

}  // namespace waybill::http
