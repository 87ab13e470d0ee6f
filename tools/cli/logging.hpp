// The format of the server's log.
#pragma once

namespace waybill::cli {

/// Logs to stderr as JSON Lines, or as plain text on a terminal. WAYBILL_LOG sets the level.
void set_up_logging();

}  // namespace waybill::cli
