// Converts a TaskFilter to and from the table in which nodes exchange it.
#pragma once

#include <memory>

#include "projections/task_status/task_filter.hpp"
#include "schemas/shard_call_generated.h"

namespace waybill {

std::unique_ptr<schema::FilterT> encode_filter(const TaskFilter& filter);
TaskFilter decode_filter(const schema::FilterT& table);

}  // namespace waybill
