// Reads a table of librdkafka's properties.
#pragma once

#include <map>
#include <string>

#include "events/support/json/value.hpp"

namespace waybill {

std::map<std::string, std::string> read_kafka_properties(json::Value table);

}  // namespace waybill
