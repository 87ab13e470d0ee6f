// The transport for FTP, FTPS and SFTP partners.
#pragma once

#include <memory>

#include "actors/executors/delivery/endpoint.hpp"

namespace waybill::delivery {

/// Each login has its own thread, because its requests block.
std::unique_ptr<Executor> make_file_transport(const TransportContext& transport_context);

}  // namespace waybill::delivery
