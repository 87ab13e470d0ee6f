// The SQL view `task_status`, for users of the sqlite3 shell. The server's own queries are in
// task_reader.hpp.
#pragma once

#include "events/support/database.hpp"

namespace waybill {

void create_task_status_view(Database& database);

}  // namespace waybill
