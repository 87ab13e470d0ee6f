// The state store's tables in views.db: all that a shard needs to recover after a restart.
#pragma once

#include <string_view>

#include "events/support/database.hpp"

namespace waybill {

/// Increment it when these tables, TaskState, or the rows that a frame folds to change. On a mismatch the
/// server rebuilds all of views.db before it serves. The time series have their own version.
inline constexpr int state_store_version = 15;

/// `journal_id` identifies the embedded journal that the tables are folded from, and is empty with Kafka.
void create_state_store_tables(Database& database, std::string_view journal_id);

}  // namespace waybill
