// The transport for HTTP and HTTPS partners.
#pragma once

#include <memory>

#include "actors/executors/delivery/endpoint.hpp"

namespace waybill::delivery {

/// Runs on a pool of threads. A shard's partners on one server share a thread, so that they can share
/// connections.
std::unique_ptr<Executor> make_http_transport(const TransportContext& transport_context,
                                              std::size_t thread_count);

}  // namespace waybill::delivery
