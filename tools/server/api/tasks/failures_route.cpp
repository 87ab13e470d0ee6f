// GET /v1/failures: tasks grouped by the message of their last failure.
#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "events/support/json/names.hpp"
#include "projections/runtime/views.hpp"
#include "projections/task_status/failure_groups.hpp"
#include "schemas/shard_call_generated.h"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/tasks/task_filters.hpp"

namespace waybill::api {
namespace {

/// A shard responds with this many groups whatever the `limit`, because a group's tasks may be in several.
constexpr std::size_t failure_groups_per_shard_max = 1'000;

/// Returns the request's filter parameters, each name once, with the default `status`.
std::map<std::string, std::string> collect_filter_fields(const Call& call) {
  std::map<std::string, std::string> fields;
  for (const auto& [name, value] : call.parameters()) {
    if (const auto [field, is_new] = fields.emplace(name, value); !is_new) field->second += "," + value;
  }
  fields.erase("limit");
  fields.emplace("status", "FAILED,ABORTED");
  return fields;
}

schema::FailureGroupRowT make_failure_group_row(ViewReader& views, const FailureGroup& group) {
  const TaskGroup example = views.find_task_group(group.newest_task).value();
  schema::FailureGroupRowT row;
  row.id = group.id;
  row.domain = group.domain;
  for (const Status status : schema::EnumValuesStatus()) row.counts.push_back(group.counts[status]);
  row.last_updated_at = group.last_updated_at;
  row.task = group.newest_task;
  row.service = example.service;
  row.partner = example.partner;
  row.message = read_failure_message(views.frames(), views.find_task(group.newest_task).value()).value_or("");
  return row;
}

void respond_with_failures_part(const CallPtr& call) {
  TaskFilter filter = parse_filter(Parameters(std::from_range, collect_filter_fields(*call)));
  filter.domains = call->domains();
  call->read_views([call, filter = std::move(filter)](ViewReader& views) {
    const FailureGroups groups = query_failure_groups(views, filter, failure_groups_per_shard_max);
    schema::FailuresPartT part;
    part.task_count = groups.task_count;
    part.is_truncated = groups.group_count > groups.largest.size();
    for (const FailureGroup& group : groups.largest)
      part.groups.push_back(std::make_unique<schema::FailureGroupRowT>(make_failure_group_row(views, group)));
    call->respond(200, pack(part));
  });
}

std::int64_t count_group_tasks(const schema::FailureGroupRowT& group) {
  return std::reduce(group.counts.begin(), group.counts.end());
}

void merge_failure_group(schema::FailureGroupRowT& sum, schema::FailureGroupRowT& row) {
  if (row.task > sum.task) std::swap(sum, row);
  for (const auto [count, added] : std::views::zip(sum.counts, row.counts)) count += added;
  sum.last_updated_at = std::max(sum.last_updated_at, row.last_updated_at);
}

void write_failure_group(JsonWriter& out, const schema::FailureGroupRowT& group,
                         std::map<std::string, std::string> filter) {
  filter["domain"] = group.domain;
  filter["failure_group"] = format_failure_group(group.id);
  out.begin_object().key("id").string(filter["failure_group"]).key("domain").string(group.domain);
  out.key("pattern")
      .string(make_failure_pattern(group.message))
      .key("count")
      .number(count_group_tasks(group));
  out.key("status").begin_object();
  for (const auto [status, count] : std::views::zip(schema::EnumValuesStatus(), group.counts)) {
    if (count) out.key(get_status_name(status)).number(count);
  }
  out.end_object().key("last_updated_at").time(group.last_updated_at);
  out.key("example").begin_object().key("id").id(group.task).key("service").string_or_null(group.service);
  out.key("partner").string_or_null(group.partner).key("message").string(group.message).end_object();
  out.key("filter").begin_object();
  for (const auto& [name, value] : filter) {
    out.key(name);
    is_boolean_filter_field(name) ? out.boolean(parse_boolean(value, name)) : out.string(value);
  }
  out.end_object().end_object();
}

void respond_with_failures(const Call& call, const std::vector<std::string>& parts) {
  const std::size_t limit = call.get_page_limit();
  std::map<std::pair<std::string, FailureGroupId>, schema::FailureGroupRowT> groups;
  std::int64_t task_count = 0;
  bool is_truncated = false;
  for (const std::string& bytes : parts) {
    const auto part = unpack<schema::FailuresPart>(bytes);
    task_count += part.task_count;
    is_truncated |= part.is_truncated;
    for (const auto& row : part.groups) merge_failure_group(groups[{row->domain, row->id}], *row);
  }
  std::vector<schema::FailureGroupRowT> largest(std::from_range,
                                                groups | std::views::values | std::views::as_rvalue);
  std::ranges::sort(largest, std::greater{},
                    [](const auto& group) { return std::pair(count_group_tasks(group), group.task); });
  const auto filter = collect_filter_fields(call);
  call.respond_json(200, [&](JsonWriter& out) {
    out.begin_object().key("groups").begin_array();
    for (const auto& group : largest | std::views::take(limit)) write_failure_group(out, group, filter);
    out.end_array()
        .key("total")
        .number(task_count)
        .key("truncated")
        .boolean(is_truncated || largest.size() > limit)
        .end_object();
  });
}

}  // namespace

void add_failures_route(Routes& routes) {
  routes.push_back(run_on_domain_shards({"GET", "/v1/failures", Right::read, Scope::domains,
                                         respond_with_failures_part, get_filter_parameters({"limit"})},
                                        respond_with_failures));
}

}  // namespace waybill::api
