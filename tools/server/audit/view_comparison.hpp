// Compares a server's views with the views of a replay.
#pragma once

#include "projections/state_store/view_file.hpp"

namespace waybill::audit {

/// Throws CorruptViewsError, naming the first row that differs. Both files must have folded the same commits,
/// of which the newest has the timestamp `latest`.
void compare_views(ViewFile& stored, ViewFile& replayed, Timestamp latest);

}  // namespace waybill::audit
