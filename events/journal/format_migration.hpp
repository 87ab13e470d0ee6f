// Plans the frames that take a shard from format 1 to format 2. No stored commit is rewritten, so a migration
// that is interrupted is simply planned again.
#pragma once

#include <vector>

#include "events/journal/journal.hpp"

namespace waybill {

struct FormatMigration {
  /// The shard's head when it was planned.
  CommitNumber head = 0;
  /// For the FormatBarrier.
  Sha256 format_1_digest{};
  /// The frames that format 1 cleanups left behind, and repeated copies of frames, which no erasure would
  /// find.
  std::vector<PositionRange> obsolete_frames;
};

/// Reads the whole shard. Throws CorruptionError unless its hash chain is intact.
FormatMigration plan_format_migration(JournalReader& journal, ShardId shard);

}  // namespace waybill
