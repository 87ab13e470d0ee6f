// Bounds, for each domain, the memory of submissions that have been parsed and await their shard's reply.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "actors/backpressure.hpp"
#include "events/commit/ids.hpp"

namespace waybill::api {

struct PendingSubmission {
  std::string domain;
  ShardId shard = 0;
  std::size_t value_count = 0;
  std::size_t bytes = 0;
};

/// Thread-safe. Must be owned by a shared_ptr.
class PendingSubmissions : public std::enable_shared_from_this<PendingSubmissions> {
 public:
  explicit PendingSubmissions(ShardId shard_count) : shards_(shard_count) {}

  /// Throws `overloaded`. Call it before parsing the body, which would use most of an overloaded server's
  /// CPU. `applied_commit` is the last commit of `shard` in the views.
  void require_capacity(const std::string& domain, ShardId shard, std::size_t view_lag_bytes,
                        CommitNumber applied_commit) {
    const std::lock_guard lock(mutex_);
    ShardQuotas& quotas = shards_[shard];
    if (std::exchange(quotas.applied_commit, applied_commit) != applied_commit)
      quotas.bytes_since_applied = DomainQuota(unapplied_bytes_max);
    if (value_counts_.is_exceeded(domain) || quotas.pending_bytes.is_exceeded(domain) ||
        (view_lag_bytes > view_lag_bytes_max && quotas.bytes_since_applied.is_exceeded(domain)))
      throw make_overloaded_error();
  }

  /// `submission` counts until the last copy of the result is destroyed.
  std::shared_ptr<void> add(PendingSubmission submission) {
    {
      const std::lock_guard lock(mutex_);
      value_counts_.add(submission.domain, submission.value_count);
      shards_[submission.shard].pending_bytes.add(submission.domain, submission.bytes);
      shards_[submission.shard].bytes_since_applied.add(submission.domain, submission.bytes);
    }
    return {nullptr, [self = shared_from_this(), submission = std::move(submission)](void*) {
              self->remove(submission);
            }};
  }

 private:
  /// A small parsed task uses thirty times the memory of its text, so the limit on bodies is not enough.
  static constexpr std::size_t value_count_max = 400'000;

  struct ShardQuotas {
    DomainQuota pending_bytes{unstored_bytes_max};
    /// An estimate that saves the parsing of requests that the shard would reject by its exact count.
    DomainQuota bytes_since_applied{unapplied_bytes_max};
    CommitNumber applied_commit = 0;
  };

  void remove(const PendingSubmission& submission) {
    const std::lock_guard lock(mutex_);
    value_counts_.subtract(submission.domain, submission.value_count);
    shards_[submission.shard].pending_bytes.subtract(submission.domain, submission.bytes);
  }

  std::mutex mutex_;
  DomainQuota value_counts_{value_count_max};
  std::vector<ShardQuotas> shards_;
};

}  // namespace waybill::api
