// GET /v1/stats: task counts by status, optionally with time series.
#include <algorithm>
#include <map>
#include <ranges>

#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "projections/runtime/views.hpp"
#include "projections/time_series/chart.hpp"
#include "schemas/shard_call_generated.h"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/tasks/task_filters.hpp"

namespace waybill::api {
namespace {

constexpr std::size_t stats_groups_max = 1'000;
constexpr std::int64_t buckets_default = 60;
constexpr std::int64_t buckets_max = 1'000;
constexpr Millis bucket_ms_max = 366 * Millis{86'400'000};

void write_status_counts(JsonWriter& out, const StatusCounts& counts) {
  out.key("status").begin_object();
  for (const Status status : schema::EnumValuesStatus()) {
    if (counts[status]) out.key(get_status_name(status)).number(counts[status]);
  }
  out.end_object();
}

/// One shard's counts, by domain, key and status.
class CountCollector {
 public:
  explicit CountCollector(GroupKey get_key) : get_key_(get_key) {}

  void add(const TaskGroup& group, std::int64_t count) {
    const std::string_view key = get_key_ ? get_key_(group) : "";
    counts_[{std::string(key.empty() ? "" : group.domain), std::string(key), group.status}] += count;
  }

  schema::StatsPartT make_part() const {
    schema::StatsPartT part;
    for (const auto& [group, count] : counts_) {
      schema::CountRowT& row = *part.counts.emplace_back(std::make_unique<schema::CountRowT>());
      std::tie(row.domain, row.key, row.status) = group;
      row.count = count;
    }
    return part;
  }

 private:
  GroupKey get_key_;
  std::map<std::tuple<std::string, std::string, Status>, std::int64_t> counts_;
};

class GroupedCounts {
 public:
  explicit GroupedCounts(bool is_grouped) : is_grouped_(is_grouped) {}

  void add(const schema::CountRowT& row) {
    all_[row.status] += row.count;
    if (row.key.empty()) return;
    GroupTotals& entry = groups_[{row.domain, row.key}];
    entry.counts[row.status] += row.count;
    entry.total += row.count;
  }

  void write_members(JsonWriter& out) const {
    write_status_counts(out, all_);
    if (!is_grouped_) return;
    std::vector<const TotalsByGroup::value_type*> largest;
    for (const auto& entry : groups_) largest.push_back(&entry);
    std::ranges::stable_sort(largest, std::greater{}, [](const auto* entry) { return entry->second.total; });
    out.key("groups").begin_array();
    for (const auto* entry : largest | std::views::take(stats_groups_max)) {
      out.begin_object().key("domain").string(entry->first.first).key("key").string(entry->first.second);
      write_status_counts(out, entry->second.counts);
      out.end_object();
    }
    out.end_array();
  }

 private:
  struct GroupTotals {
    StatusCounts counts;
    std::int64_t total = 0;
  };
  /// By domain and key.
  using TotalsByGroup = std::map<std::pair<std::string, std::string>, GroupTotals>;

  bool is_grouped_;
  StatusCounts all_;
  TotalsByGroup groups_;
};

std::optional<std::string_view> find_group_by(const Call& call) {
  constexpr std::string_view names[] = {"status", "domain", "service",        "partner",
                                        "queue",  "node",   "acknowledgement"};
  return call.get_choice_parameter("group_by", names);
}

GroupKey parse_group_by(const Call& call) {
  const auto name = find_group_by(call);
  if (!name) return nullptr;
  if (name == "status") return [](const TaskGroup& group) { return get_status_name(group.status); };
  if (name == "domain") return [](const TaskGroup& group) { return group.domain; };
  if (name == "service") return [](const TaskGroup& group) { return group.service; };
  if (name == "partner") return [](const TaskGroup& group) { return group.partner; };
  if (name == "queue") return [](const TaskGroup& group) { return group.queue; };
  if (name == "acknowledgement") {
    return [](const TaskGroup& group) -> std::string_view {
      const AcknowledgementStatus status = group.acknowledgement;
      return status == AcknowledgementStatus::none ? "" : EnumNameAcknowledgementStatus(status);
    };
  }
  return [](const TaskGroup& group) { return group.node; };
}

ChartRange parse_chart_range(const Call& call, Millis bucket_ms, Timestamp now) {
  bucket_ms += (series_step_ms - bucket_ms % series_step_ms) % series_step_ms;
  const auto get_bucket_index = [&](Timestamp time) { return std::max<Timestamp>(time, 0) / bucket_ms; };
  const std::int64_t last = get_bucket_index(call.get_time_parameter("to").value_or(now));
  const std::int64_t first =
      get_bucket_index(call.get_time_parameter("from").value_or((last + 1 - buckets_default) * bucket_ms));
  if (first > last) throw make_invalid_field("from", "must not be later than to, which is now by default");
  if (last - first >= buckets_max) {
    throw make_invalid_request(fmt::format("the range has {} buckets, and the limit is {}; raise bucket_ms",
                                           last - first + 1, buckets_max));
  }
  return {first * bucket_ms, bucket_ms, static_cast<std::size_t>(last - first + 1)};
}

void check_chart_parameters(const Call& call) {
  const std::initializer_list<std::string_view> allowed = {"bucket_ms", "from",    "to",     "group_by",
                                                           "domain",    "service", "partner"};
  for (const auto& [name, value] : call.parameters()) {
    if (std::ranges::contains(allowed, name)) continue;
    throw make_invalid_request(fmt::format(
        "with bucket_ms the only filters are domain, service and partner, not {}", make_excerpt(name)));
  }
  if (const auto name = find_group_by(call); name == "queue" || name == "node" || name == "acknowledgement") {
    throw make_invalid_field("group_by", "must be status, domain, service or partner if bucket_ms is set");
  }
}

void write_chart_point(JsonWriter& out, Timestamp at, const ChartPoint& point) {
  const Activity& sums = point.activity;
  out.begin_object().key("at").time(at).key("created").number(sums.created + sums.restarted);
  out.key("submitted").number(sums.created).key("restarted").number(sums.restarted);
  out.key("attempts").number(sums.attempts).key("outcomes").number(sums.outcomes);
  out.key("failures").number(sums.failures).key("done").number(sums.done).key("failed").number(sums.failed);
  out.key("stopped").number(sums.stopped).key("aborted").number(sums.aborted);
  out.key("wait_ms").number(sums.wait_ms).key("run_ms").number(sums.run_ms);
  out.key("backlog").number(point.backlog).end_object();
}

/// Each point already has a count for each final status.
GroupKey parse_series_key(const Call& call) {
  return find_group_by(call) == "status" ? nullptr : parse_group_by(call);
}

void add_series_to_part(schema::StatsPartT& part, const ChartSums& sums) {
  for (const auto& [key, series] : sums) {
    schema::SeriesPartT& row = *part.series.emplace_back(std::make_unique<schema::SeriesPartT>());
    row.key = key;
    row.backlog = series.backlog;
    for (const auto& [bucket, activity] : series.buckets) {
      row.buckets.push_back(bucket);
      for (const auto field : activity_fields) row.sums.push_back(activity.*field);
    }
  }
}

void add_series_from_part(ChartSums& sums, const schema::StatsPartT& part) {
  for (const auto& row : part.series) {
    SparseSeries& series = sums[row->key];
    series.backlog += row->backlog;
    for (std::size_t index = 0; const std::uint32_t bucket : row->buckets) {
      Activity activity;
      for (const auto field : activity_fields) activity.*field = row->sums.at(index++);
      series.add(bucket, activity);
    }
  }
}

/// Returns nullopt if the request is for counts alone.
std::optional<ChartRange> find_chart_range(const Call& call) {
  if (const auto bucket_ms = call.get_integer_parameter("bucket_ms", 1, bucket_ms_max)) {
    check_chart_parameters(call);
    return parse_chart_range(call, *bucket_ms, call.received_at());
  }
  if (!call.find_parameter("from") && !call.find_parameter("to")) return std::nullopt;
  throw make_invalid_request(
      "from and to require bucket_ms; to filter counts by time, use created_after and created_before");
}

void respond_with_stats_part(const CallPtr& call) {
  TaskFilter filter = parse_query_filter(*call);
  const auto counts = std::make_shared<CountCollector>(parse_group_by(*call));
  const auto add_count = std::bind_front(&CountCollector::add, counts);
  const std::optional<ChartRange> range = find_chart_range(*call);
  if (!range) {
    return call->shards().views.count(
        call->shard(), std::move(filter), add_count,
        [call, counts] { call->respond(200, pack(counts->make_part())); },
        std::bind_front(&Call::respond_with_error, call), call->get_freshness());
  }
  call->read_views([call, filter = std::move(filter), counts, add_count, range](ViewReader& views) {
    views.for_each_count(filter, add_count);
    schema::StatsPartT part = counts->make_part();
    add_series_to_part(part, collect_chart_sums(views, filter, *range, parse_series_key(*call)));
    call->respond(200, pack(part));
  });
}

void write_chart(JsonWriter& out, const Call& call, const ChartRange& range, ChartSums sums) {
  out.key("bucket_ms").number(range.bucket_ms).key("series").begin_array();
  for (const ChartSeries& series : build_chart(std::move(sums), range, parse_series_key(call) != nullptr)) {
    out.begin_object().key("key").string_or_null(series.key).key("points").begin_array();
    Timestamp at = range.from;
    for (const ChartPoint& point : series.points)
      write_chart_point(out, std::exchange(at, at + range.bucket_ms), point);
    out.end_array().end_object();
  }
  out.end_array();
}

void respond_with_stats(const Call& call, const std::vector<std::string>& parts) {
  GroupedCounts counts(parse_group_by(call) != nullptr);
  ChartSums sums;
  for (const std::string& bytes : parts) {
    const auto part = unpack<schema::StatsPart>(bytes);
    for (const auto& row : part.counts) counts.add(*row);
    add_series_from_part(sums, part);
  }
  call.respond_json(200, [&](JsonWriter& out) {
    counts.write_members(out.begin_object());
    if (const std::optional<ChartRange> range = find_chart_range(call))
      write_chart(out, call, *range, std::move(sums));
    out.end_object();
  });
}

}  // namespace

void add_stats_route(Routes& routes) {
  routes.push_back(
      run_on_domain_shards({"GET", "/v1/stats", Right::read, Scope::domains, respond_with_stats_part,
                            get_filter_parameters({"group_by", "bucket_ms", "from", "to"})},
                           respond_with_stats));
}

}  // namespace waybill::api
