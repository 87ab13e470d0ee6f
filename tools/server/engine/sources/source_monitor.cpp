#include "tools/server/engine/sources/source_monitor.hpp"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

namespace waybill {
namespace {

constexpr Millis source_error_log_interval_ms = 60'000;

bool is_source_failure(schema::SourceState state) {
  return state == schema::SourceState::error || state == schema::SourceState::offset_lost;
}

}  // namespace

std::optional<std::int64_t> get_partition_lag(const schema::PartitionStatusT& partition) {
  if (!partition.start_offset || !partition.end_offset) return std::nullopt;
  const std::int64_t next = partition.is_lost ? *partition.start_offset : partition.offset;
  return std::max<std::int64_t>(*partition.end_offset - next, 0);
}

void SourceMonitor::set_state(schema::SourceState state, const std::string& reason) {
  const std::lock_guard lock(mutex_);
  const schema::SourceState previous = std::exchange(status_.state, state);
  status_.pause_reason = state == schema::SourceState::paused ? reason : "";
  if (!is_source_failure(state)) {
    if (is_source_failure(previous) && state != schema::SourceState::stopped)
      spdlog::info("source {} has resumed", source_);
    // That error recommends a skip.
    if (previous == schema::SourceState::offset_lost && state != schema::SourceState::stopped) {
      status_.last_error.clear();
      status_.last_error_at = 0;
    }
    return;
  }

  status_.last_error = reason;
  status_.last_error_at = clock_.now();
  if (state == previous && clock_.steady() < error_logged_at_ + source_error_log_interval_ms) return;
  error_logged_at_ = clock_.steady();
  spdlog::error("source {}: {}", source_, reason);
}

}  // namespace waybill
