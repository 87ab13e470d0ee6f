// Reads the workflow fields of claims and reports.
#pragma once

#include "events/support/json/value.hpp"
#include "schemas/request_generated.h"

namespace waybill::api {

/// Reads `workflows` into `claim`, whose `services` are set.
void read_claimed_workflows(json::Value workflows, schema::ClaimT& claim);

/// Null if the report has no such field.
std::unique_ptr<schema::WorkflowReportT> read_workflow_report(json::Value report,
                                                              schema::ReportStatus status);

}  // namespace waybill::api
