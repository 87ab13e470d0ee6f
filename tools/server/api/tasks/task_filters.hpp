// Parses a task filter from query parameters or from a JSON body.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "projections/task_status/task_filter.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// Returns the names of the filter's query parameters, and `others`.
std::vector<std::string_view> get_filter_parameters(std::initializer_list<std::string_view> others = {});

/// Whether the field's value is a boolean in a JSON filter.
bool is_boolean_filter_field(std::string_view name);
/// Returns the value of the filter `failure_group`.
std::string format_failure_group(FailureGroupId id);

/// These throw a RequestError that names the field.
TaskFilter parse_filter(const Parameters& fields);
/// Restricts the filter to the call's domains.
TaskFilter parse_query_filter(const Call& call);
/// Rejects an empty filter. `domains` is set only if `filter` names a domain.
TaskFilter read_filter(json::Value filter);

/// For a filter that `read_filter` accepts. Hides the values that an erasure removes, since none reaches the
/// trail.
std::string format_filter_for_audit(json::Value filter);

}  // namespace waybill::api
