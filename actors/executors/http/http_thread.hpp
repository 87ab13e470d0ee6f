// One thread of the HTTP transport.
#pragma once

#include <cstddef>
#include <memory>

#include "actors/executors/delivery/endpoint.hpp"

namespace waybill::delivery {

/// The thread keeps at most `idle_connection_count_max` idle connections, which must be positive.
std::unique_ptr<Executor> make_http_thread(const TransportContext& transport_context,
                                           std::size_t idle_connection_count_max);

}  // namespace waybill::delivery
