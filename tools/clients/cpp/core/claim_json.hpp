// Converts a worker's claims to the HTTP API's JSON, and their attempts from it.
#pragma once

#include "tools/clients/cpp/core/worker_loop.hpp"

namespace waybill::client {

/// What a repeat of a claim must keep.
struct ClaimIdentity {
  std::string id;
  std::size_t attempt_count_max = 0;
};

std::string serialize_claim(const WorkerSettings& settings, const ClaimIdentity& claim, Millis wait_ms);

/// `response` must have been parsed with `workflow_payload_fields`.
std::vector<Assignment> parse_assignments(const json::SharedValue& response, const WorkerSettings& settings,
                                          const ConnectionOptions& connection);

}  // namespace waybill::client
