// The time series' tables in views.db. No shard reads them, so they are versioned apart from the state store.
#pragma once

#include "projections/state_store/view_file.hpp"

namespace waybill {

/// Increment it when the table `series`, Activity or the steps change. On a mismatch the server keeps
/// serving, and rebuilds the views in the background; see runtime/background_rebuild.hpp.
inline constexpr int time_series_version = 1;

void create_time_series_tables(Database& database);
/// Whether `file` has complete time series of `time_series_version`.
bool has_current_time_series(ViewFile& file);
/// Marks time series of another version as incomplete, so that a server of that version rebuilds them too.
void invalidate_outdated_time_series(ViewFile& file);

}  // namespace waybill
