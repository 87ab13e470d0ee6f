// The status of one source on this node, for the API, the metrics and the log.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "events/support/time.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// The records that `partition` has yet to store. Nothing if the broker has not answered.
std::optional<std::int64_t> get_partition_lag(const schema::PartitionStatusT& partition);

/// Thread-safe.
class SourceMonitor {
 public:
  SourceMonitor(std::string source, const Clock& clock) : source_(std::move(source)), clock_(clock) {}

  schema::SourceStatusT get_status() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

  /// `update` is called with the status, under the lock.
  void update_status(const auto& update) {
    const std::lock_guard lock(mutex_);
    update(status_);
  }

  /// `reason` is the pause's reason for `paused`, and the error for `error` and `offset_lost`.
  void set_state(schema::SourceState state, const std::string& reason = {});

 private:
  const std::string source_;
  const Clock& clock_;
  mutable std::mutex mutex_;
  schema::SourceStatusT status_;
  Millis error_logged_at_ = 0;
};

}  // namespace waybill
