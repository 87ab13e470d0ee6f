// Keeps stale copies of rows out of journal.db and the views.
//
// When SQLite rebuilds a leaf page, it leaves the page's old content in the unused space between the cell
// pointers and the cells, even with `secure_delete`. An erasure would miss those copies.
#pragma once

#include "events/support/database.hpp"

namespace waybill {

inline constexpr int journal_page_bytes = 16'384;

/// Makes this connection zero the unused space of each leaf page that it writes to the database file. Its
/// write-ahead log is not affected. Call it on every connection that writes or checkpoints the file, whose
/// pages must be no larger than the journal's.
void scrub_written_pages(Database& database);

/// Zeroes the unused space of the pages that the file already has, and syncs it.
void scrub_stored_pages(Database& journal);

}  // namespace waybill
