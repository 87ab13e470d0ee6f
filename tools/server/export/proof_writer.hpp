// Writes a bundle's proof.
#pragma once

#include <ostream>

#include "tools/server/archive/frame_selection.hpp"
#include "tools/server/audit/journal_scanner.hpp"

namespace waybill::bundle {

/// Ties the selected frames of `shard` to the scanner's end. `selection` is not empty.
void write_proof(std::ostream& output, audit::JournalScanner& scanner, ShardId shard,
                 const archive::FrameSelection& selection);

}  // namespace waybill::bundle
