// An Executor that runs each attempt as a call to a Workflow.
#pragma once

#include "tools/clients/cpp/workflow_session.hpp"
#include "waybill/workflow.hpp"

namespace waybill {

/// See `make_handler_executor`.
std::unique_ptr<Executor> make_workflow_executor(Workflow workflow, unsigned concurrency,
                                                 WorkflowChannel channel);

}  // namespace waybill
