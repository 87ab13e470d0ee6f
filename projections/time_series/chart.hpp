// Builds chart series: the activity and backlog of matching tasks in each bucket of a time range.
#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "projections/task_status/task_reader.hpp"
#include "projections/time_series/activity.hpp"

namespace waybill {

/// Returns the field of a group by which counts and series are split. Null means no split.
using GroupKey = std::string_view (*)(const TaskGroup&);

struct ChartRange {
  /// A multiple of `bucket_ms`, which is a multiple of `series_step_ms`.
  Timestamp from = 0;
  Millis bucket_ms = 0;
  std::size_t buckets = 0;
};

struct ChartPoint {
  Activity activity;
  /// Unfinished tasks at the bucket's end.
  std::int64_t backlog = 0;
};

struct ChartSeries {
  std::string key;
  /// One for each bucket.
  std::vector<ChartPoint> points;
};

/// Stores only the non-empty buckets, because there may be thousands of keys.
struct SparseSeries {
  /// A bucket's index may repeat.
  std::vector<std::pair<std::size_t, Activity>> buckets;
  /// At the end of the range.
  std::int64_t backlog = 0;

  void add(std::size_t bucket, const Activity& activity) {
    if (buckets.empty() || buckets.back().first != bucket) buckets.emplace_back(bucket, Activity{});
    buckets.back().second += activity;
  }
};
/// By key. The sums of several shards add up.
using ChartSums = absl::flat_hash_map<std::string, SparseSeries>;

/// Without `split` the only key is the empty one. `filter` may set only domains, a service and a partner.
ChartSums collect_chart_sums(TaskReader& reader, const TaskFilter& filter, const ChartRange& range,
                             GroupKey split);

/// Returns one series or, if `is_split`, one for each of the most active keys, in descending order of
/// activity.
std::vector<ChartSeries> build_chart(ChartSums sums, const ChartRange& range, bool is_split);

}  // namespace waybill
