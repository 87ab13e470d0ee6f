// Reads the table `series`.
#pragma once

#include "projections/state_store/view_file.hpp"
#include "projections/task_status/task_filter.hpp"
#include "projections/time_series/activity.hpp"

namespace waybill {

using ActivityVisitor = std::function<void(const TaskGroup& queue_group, Timestamp, const Activity&)>;

/// Visits each dispatch queue's activity since `from`, a multiple of `bucket_ms`, in rows that each lie
/// within one bucket. Only the filter's domains, service and partner apply. Without `by_queue`, a row may
/// cover a whole domain. Throws RequestError while the time series are being rebuilt.
void for_each_activity(ViewFile& file, const TaskFilter& filter, Timestamp from, Millis bucket_ms,
                       bool by_queue, const ActivityVisitor& visit);

}  // namespace waybill
