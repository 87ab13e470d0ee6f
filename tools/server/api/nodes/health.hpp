// Liveness and readiness of this node.
#pragma once

#include "actors/node/node.hpp"
#include "tools/server/cluster/cluster.hpp"
#include "tools/server/http/exchange.hpp"

namespace waybill::api {

/// The response of /healthz, and of /readyz when the node is ready.
inline http::Response make_health_response() { return {200, R"({"ok":true})"}; }

/// Returns null while the node accepts tasks. `cluster` is null on the embedded journal.
inline const char* find_unready_reason(const Node& node, const cluster::Cluster* cluster) {
  if (!node.is_serving()) return "the server is starting, stopping, or unable to write its journal";
  const bool is_disconnected = cluster && cluster->get_membership()->is_disconnected;
  return is_disconnected ? "this node is disconnected from Kafka, and accepts no tasks" : nullptr;
}

}  // namespace waybill::api
