// The URL at which the other nodes reach a node.
#pragma once

#include <string>

namespace waybill::cluster {

/// Validates the value of --advertise, and returns it as SCHEME://HOST[:PORT]. Throws std::invalid_argument.
std::string parse_node_url(std::string url);

}  // namespace waybill::cluster
