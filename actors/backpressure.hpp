// Rejects a domain's new tasks while they arrive faster than they can be stored.
#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "events/support/request_error.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// For one domain: the bytes that await its shard's journal.
inline constexpr std::size_t unstored_bytes_max = 48 << 20;
/// While the views lag by more than `view_lag_bytes_max`, `unapplied_bytes_max` applies to each domain.
inline constexpr std::size_t view_lag_bytes_max = 32 << 20, unapplied_bytes_max = 4 << 20;

/// The approximate memory that each of these occupies while it is queued.
inline std::size_t estimate_memory_bytes(const schema::SubmissionT& task) {
  return sizeof(schema::TaskSpecT) + task.input.size() + task.content.size();
}

inline std::size_t estimate_memory_bytes(const schema::SubmitT& submit) {
  std::size_t bytes = 0;
  for (const auto& task : submit.tasks) bytes += estimate_memory_bytes(*task);
  return bytes;
}

inline std::size_t estimate_memory_bytes(const schema::IngestT& ingest) {
  std::size_t bytes = 0;
  for (const auto& entry : ingest.entries) bytes += entry->task ? estimate_memory_bytes(*entry->task) : 0;
  return bytes;
}

inline RequestError make_overloaded_error() {
  return {ErrorKind::overloaded, "overloaded",
          "server overloaded: tasks arrive faster than they can be stored. No task was stored; retry later"};
}

/// Shares a resource between domains by a dynamic threshold: a domain may use as much as is still free of
/// twice `domain_limit`. So one domain gets `domain_limit` and leaves half of that for a second, and n busy
/// domains leave 1/(n + 1) of the total free.
class DomainQuota {
 public:
  explicit DomainQuota(std::size_t domain_limit) : domain_limit_(domain_limit) {}

  /// Ignores the size of the next request, so one request can take a domain over its limit.
  bool is_exceeded(std::string_view domain) const {
    const auto found = usage_.find(domain);
    return (found == usage_.end() ? 0 : found->second) + capped_total_ > 2 * domain_limit_;
  }

  void add(const std::string& domain, std::size_t amount) { set_usage(domain, usage_[domain] + amount); }
  void subtract(const std::string& domain, std::size_t amount) { set_usage(domain, usage_[domain] - amount); }

 private:
  void set_usage(const std::string& domain, std::size_t amount) {
    const auto entry = usage_.find(domain);
    capped_total_ -= std::min(std::exchange(entry->second, amount), domain_limit_);
    capped_total_ += std::min(amount, domain_limit_);
    if (!amount) usage_.erase(entry);
  }

  std::size_t domain_limit_;
  std::map<std::string, std::size_t, std::less<>> usage_;
  /// Counts at most `domain_limit_` of each domain, so that one large request cannot use up the others'
  /// share.
  std::size_t capped_total_ = 0;
};

}  // namespace waybill
