// Converts a worker's reports to the HTTP API's JSON, and their results from it.
#pragma once

#include <span>

#include "events/support/json/shared_value.hpp"
#include "schemas/request_generated.h"

namespace waybill::client {

/// The body of POST /v1/reports. `claim` is JSON, or empty.
std::string serialize_reports(std::span<const schema::ReportT> reports, std::string_view claim = {});

/// Both need JSON that was parsed with `workflow_payload_fields`.
schema::ReportResultT parse_report_result(const json::SharedValue& result);
std::unique_ptr<schema::WorkflowPageT> parse_workflow_page(const json::SharedValue& page);

}  // namespace waybill::client
