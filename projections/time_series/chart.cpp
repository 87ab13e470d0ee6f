#include "projections/time_series/chart.hpp"

#include <algorithm>

#include "projections/time_series/series_queries.hpp"

namespace waybill {
namespace {

constexpr std::size_t series_max = 20;

std::int64_t count_events(const SparseSeries& series) {
  std::int64_t count = 0;
  for (const auto& [bucket, sums] : series.buckets)
    count += sums.created + sums.restarted + sums.attempts + sums.outcomes + sums.stopped;
  return count;
}

std::vector<ChartPoint> make_points(const SparseSeries& series, std::size_t count) {
  std::vector<ChartPoint> points(count);
  for (const auto& [bucket, activity] : series.buckets) points.at(bucket).activity += activity;
  std::int64_t unfinished = series.backlog;
  for (auto point = points.rbegin(); point != points.rend(); ++point) {
    point->backlog = unfinished;
    unfinished -= point->activity.get_backlog_delta();
  }
  return points;
}

}  // namespace

ChartSums collect_chart_sums(TaskReader& reader, const TaskFilter& filter, const ChartRange& range,
                             GroupKey split) {
  ChartSums sums;
  const auto get_series = [&](const TaskGroup& group) -> SparseSeries& {
    const std::string_view key = split ? split(group) : "";
    return sums[absl::string_view(key.data(), key.size())];
  };
  // Past backlogs are derived backwards from the current counts.
  reader.for_each_count(filter, [&](const TaskGroup& group, std::int64_t count) {
    if (!is_final(group.status)) get_series(group).backlog += count;
  });
  for_each_activity(reader.file(), filter, range.from, range.bucket_ms, split != nullptr,
                    [&](const TaskGroup& queue_group, Timestamp at, const Activity& activity) {
                      const std::size_t bucket = (at - range.from) / range.bucket_ms;
                      if (bucket < range.buckets) return get_series(queue_group).add(bucket, activity);
                      get_series(queue_group).backlog -= activity.get_backlog_delta();
                    });
  return sums;
}

std::vector<ChartSeries> build_chart(ChartSums sums, const ChartRange& range, bool is_split) {
  sums.try_emplace("");
  std::vector<std::tuple<std::int64_t, std::int64_t, std::string>> ranking;
  for (const auto& [key, series] : sums) {
    const std::int64_t event_count = count_events(series);
    if (is_split && (key.empty() || (!event_count && !series.backlog))) continue;
    ranking.emplace_back(-event_count, -series.backlog, key);
  }
  std::ranges::sort(ranking);
  ranking.resize(std::min(ranking.size(), series_max));
  std::vector<ChartSeries> busiest;
  for (const auto& [events, backlog, key] : ranking)
    busiest.push_back({key, make_points(sums[key], range.buckets)});
  return busiest;
}

}  // namespace waybill
